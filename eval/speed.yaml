# The cases of `tsgm bench`. docs/speed.md gives the method, and tsgm/bench/cases.py the meaning of each key.
# A row is in yardsticks of CPU time on one thread unless it names another unit.
cases:
  render:
    call: world.render
    needs: [scenes]
    rows:
      panorama:
        what: An RGB-D panorama, one random pose a call
        at_most: 0.1
        peer: habitat-sim on llvmpipe, 1.1-1.3
  render.habitat:
    call: world.render
    needs: [scenes]
    given: {backend: habitat}
    package: habitat_sim
    rows:
      panorama: {what: "The same through `backend=\"habitat\"`, by the wall clock"}
  scene.house:
    call: world.large_house
    needs: [mansion]
    rows:
      open: {what: "Open a 20-room house and its navmesh, and render and route once", unit: CPU s}
      panorama: {what: A panorama there}
      distance: {what: "`geodesic_distance` between two random points"}
      step: {what: "`try_step` of 0.25 m"}
  scene.scan:
    call: world.large_scan
    needs: [scan, mansion]
    rows:
      first_open: {what: "The same for a scan of 2 million triangles, packing it and baking a navmesh", unit: CPU s}
      open: {what: "Again, from the cache", unit: CPU s}
      panorama: {what: A panorama there}
      distance: {what: "`geodesic_distance`"}
      step: {what: "`try_step`"}

  agent.compact:
    call: agent.compact
    needs: [mansion]
    rows:
      act:
        what: "`Agent.act`, shipped weights, with detector: the mean over a 500-step tour of the 20-room house"
        at_most: 0.55
      without_depth: {what: "`Agent.act(rgb)` over its first 120 steps"}
      growth: {what: "A step with 1,000 places against one with 20", unit: times, at_most: 3}
      load: {what: "`Agent.load` and `reset`, after the imports", unit: CPU s}
  agent.objectgoal:
    call: agent.objectgoal
    needs: [mansion]
    rows:
      act: {what: "`Agent.act` for `ObjectGoal(\"chair\")`, with the segmenter, over the same tour"}
  agent.maps:
    call: maps.toured
    needs: [mansion]
    rows:
      record: {what: "`Agent.step` on a whole tour of the 20-room house, with no goal", at_most: 0.55}
      save: {what: "`Memory.save` of that map", unit: CPU s}
      reset: {what: "`Memory.load`, and `reset` with a goal to find in it", unit: CPU s}
      follow: {what: "`Agent.step` with that map, over the first 100 steps"}
      laser: {what: "`Agent.step` with no map, a 0.3 m body, RGB and a laser of 360 beams"}
  agent.rsvg:
    call: agent.rsvg
    needs: [mansion]
    rows:
      act: {what: "`Agent.act`, RSVG, with segmenter, atlas and planner, over the same tour"}
      late: {what: "Its last 60 steps, when the chart is fullest"}
  agent.paper:
    call: agent.paper
    needs: [mansion, paper_encoders]
    rows:
      act:
        what: "`Agent.act`, `paper`, untrained, over the same tour. The target leaves out the detector; this has ours"
        at_most: 1.5
        peer: authors' code, 3.3
      growth: {what: "A step with 1,000 places, of which the policy reads 100, against one with 20", unit: times, at_most: 3}

  robot:
    call: robot.senses
    needs: [recording]
    rows:
      raw: {what: "Resample a 1920x960 equirectangular frame and its depth to the rig", unit: CPU ms}
      jpeg: {what: "Decode and resample a 5760x2880 JPEG", unit: CPU ms}
      laser: {what: "The guard's check of a footprint against 1,440 near returns. A tick is 20 ms", unit: CPU ms, at_most: 10}
      depth: {what: "The same against 1920x960 depth", unit: CPU ms, at_most: 10}

  selection:
    call: selection.instances
    rows:
      crowd: {what: "`select_instances`: 300 candidates of 30 objects, 256 features each", unit: CPU ms, at_most: 2}
      distinct: {what: "The same when all 300 are kept, its worst case", unit: CPU ms, at_most: 2}
      many: {what: "3,000 candidates of 100 objects", unit: CPU ms}
      step: {what: "The DPP in the agent's step: 10 of 40 candidates"}
      batch: {what: "The same for each frame of a batch of 32"}
  selection.photos:
    call: selection.photos
    rows:
      train: {what: "`tsgm detector train` on photos of 192 x 80, over its three stages", unit: photos/s}
      evaluate: {what: "`tsgm detector evaluate`: five rules and the ceiling, with intervals and no tuning", unit: photos/s}

  detect.detr:
    call: detection.detr
    needs: [mansion]
    package: transformers
    rows:
      act: {what: "`Agent.act` with `detector=\"detr\"`, whose weights are downloaded", unit: CPU s}
  detect.detectron2:
    call: detection.detectron2
    needs: [mansion]
    package: detectron2
    rows:
      act: {what: "`Agent.act` with the paper's Mask R-CNN, untrained", unit: CPU s}
  detect.labels:
    call: detection.labels
    needs: [mansion]
    rows:
      match: {what: "Match the true boxes of a survey of the 20-room house into objects", unit: CPU s}
      view: {what: "A view for pretraining there, rendered and pseudo-labelled"}

  train.imitation:
    call: training.imitation
    needs: [houses]
    rows:
      whole:
        what: "The whole DAgger loop, `compact`, per new frame"
        at_most: 0.3
        peer: authors' render + act + update, 6.2
      world: {what: "Of that, the environments: rendering, faults, teachers, moving and new episodes"}
      senses: {what: "Of that, the encoders, reckoning and graph"}
      update: {what: "The rest, which is the imitation update: forward, losses, backward and optimiser", at_most: 0.12}
  train.objectgoal:
    call: training.imitation
    needs: [houses]
    given: {task: objectgoal}
    rows:
      whole: {what: "The whole DAgger loop for object goals, per new frame", at_most: 0.3}
      world: {what: "Of that, the environments"}
      senses: {what: "Of that, the encoders with the segmenter, reckoning and graph"}
      update: {what: The rest, at_most: 0.12}
  train.variants:
    call: training.variants
    needs: [houses]
    rows:
      vgm: {what: "An imitation update with VGM's reader, against one with TSGM's", unit: times}
      no_memory: {what: The same without memory, unit: times}
  train.auxiliary:
    call: training.auxiliaries
    needs: [houses]
    rows:
      sgc: {what: "An imitation update for object goals with `--auxiliary sgc`, against one without", unit: times, at_most: 1.1}
      cpca: {what: "The same with `cpca`", unit: times}
      visibility: {what: "The same with `visibility`", unit: times}
  train.ppo:
    call: training.ppo
    needs: [houses]
    rows:
      whole: {what: "A PPO rollout and its epochs, `compact`, per new frame"}
      rollout: &rollout {what: Rollout memory per step, unit: kB, at_most: 100, peer: "authors' code, 1,400"}
  train.paper:
    call: training.paper
    needs: [houses, paper_encoders]
    rows:
      update:
        what: "The imitation update, `paper`, per frame of a stored window: forward, backward and Adam"
        at_most: 0.6
        peer: authors' code, 2.5
      rollout: *rollout
  evaluate:
    call: evaluation.episodes_and_report
    needs: [mansion]
    rows:
      step: {what: "A step of evaluation, rendering included, over 16 hard episodes in the 20-room house"}
      page: {what: A report of 900 episodes without videos, unit: s}
      video: {what: That report with the longest episode's video, unit: frames/s}
      compare: {what: "`tsgm compare` of two such evaluations", unit: s}
  evaluate.legs:
    call: evaluation.several_goals
    needs: [mansion]
    rows:
      step: {what: "A step of evaluation with three goals and the album, over 6 episodes in the 20-room house"}
  gymnasium:
    call: gymnasium.environments
    needs: [town]
    package: gymnasium
    rows:
      image_make: {what: "`gymnasium.make` for image goals, drawing 900 episodes in 32 houses", unit: CPU s}
      image_reset: {what: "`reset`, in a scene that is open"}
      image_step: {what: "`step`, with its panorama"}
      object_make: {what: "`gymnasium.make` for object goals, finding view points for 600 episodes", unit: CPU s}
      object_reset: {what: "`reset`"}
      object_step: {what: "`step`, with the forward camera too"}

  cores.render:
    call: world.render_on_two_cores
    needs: [mansion]
    cores: 2
    rows:
      gain: {what: "Rendering 32 poses a call, two threads against one: the median of 25 trials", unit: times, at_least: 1.8}
  cores.train:
    call: training.on_two_cores
    needs: [houses]
    cores: 2
    rows:
      shared: {what: "Imitation's median update, two workers that share 32 environments against one", unit: times, at_least: 1.8}
      each: {what: "The same in frames a second, with 32 environments for each worker", unit: times, at_least: 1.8}
  cores.evaluate:
    call: evaluation.on_two_cores
    needs: [houses, episodes]
    cores: 2
    rows:
      gain:
        what: "`evaluate` on 900 episodes of up to 12 steps, two workers against one, after the imports"
        unit: times
        at_least: 1.8

  command.help:
    command: --help
    rows:
      once: {what: "`tsgm --help`", unit: s, at_most: 0.5}
  command.mistake:
    command: evaluate --out {out} motion.noize=0
    status: 1
    rows:
      once: {what: "`tsgm evaluate` refusing a misspelt setting", unit: s}
  command.houses:
    command: houses --count 3 --seed 3000000010 --out {out}
    rows:
      once: {what: "`tsgm houses`, 3 houses", unit: s}
  command.generate:
    command: episodes generate --scenes {houses} --count 900 --out {out}.json.gz
    needs: [houses]
    rows:
      once: {what: "`tsgm episodes generate`, 900 in 4 houses", unit: s}
  command.generate_objects:
    command: episodes generate --task objectgoal --scenes {houses} --count 600 --out {out}.json.gz
    needs: [houses]
    rows:
      once: {what: "The same for object goals, 600 with their view points", unit: s}
  command.replay:
    command: deploy --replay {recording} --goal {recording}/goal.png --out {out}
    needs: [recording]
    rows:
      once: {what: "`tsgm deploy --replay`, 500 frames with depth and no odometry", unit: s}
  command.inspect:
    command: episodes inspect {episodes}
    needs: [episodes]
    rows:
      once: {what: "`tsgm episodes inspect`, 900 episodes", unit: s}
  command.suite:
    command: suite robustness --episodes {episodes} --scenes {houses} --limit 3 --videos 0 --out {out} max_steps=20
    needs: [houses, episodes]
    rows:
      once: {what: "`tsgm suite robustness`, 3 episodes of up to 20 steps a row", unit: s}
  command.pretrain:
    command: pretrain --frames 64 --out {out} imagenet=false houses=4 validation_houses=1 validation_pairs=16
    rows:
      once: {what: "`tsgm pretrain`, 64 frames and calibration", unit: s}
  command.segmenter:
    command: segmenter --frames 240 --out {out} houses=4 validation_houses=1 validation_views=16
    rows:
      once: {what: "`tsgm segmenter`, 240 frames and scoring", unit: s}
  command.atlas:
    command: atlas --out {out} houses=4 updates=100
    rows:
      once: {what: "`tsgm atlas`, 4 houses and 100 updates", unit: s}
  command.train:
    command: train imagegoal --frames 256 --workers 1 --out {out} scenes={houses}
    needs: [houses]
    rows:
      once: {what: "`tsgm train imagegoal`, 256 frames with validation, one worker", unit: s}
  command.multion:
    command: evaluate task=multion --scenes {houses} --limit 6 --videos 0 --workers 1 --out {out} max_steps=100
    needs: [houses]
    rows:
      once: {what: "`tsgm evaluate task=multion`, drawing 300 episodes and running 6, of up to 100 steps a goal", unit: s}
  command.probe:
    command: probe --agent objectgoal --scenes {town} --frames 1600 --out {out}
    needs: [town]
    rows:
      once: {what: "`tsgm probe`, 1,600 frames in 32 houses", unit: s}
  command.adapt:
    command: adapt --agent objectgoal --frames 1280 --workers 1 --out {out} sets=1 train.scenes={houses} train.validation.episodes=6
    needs: [houses]
    rows:
      once: {what: "`tsgm adapt`, one set for 1,280 frames, with 6 episodes of validation", unit: s}
  command.arm.generate:
    command: episodes generate --task armpointnav --scenes {houses} --count 300 --out {out}.json.gz
    needs: [houses]
    package: mujoco
    rows:
      once: {what: "`tsgm episodes generate --task armpointnav`, 300 in 4 houses", unit: s}
  command.arm.train:
    command: train armpointnav --frames 6400 --workers 1 --out {out} scenes={houses}
    needs: [houses]
    package: mujoco
    rows:
      once: {what: "`tsgm train armpointnav`, 6,400 frames, one worker", unit: s}
  command.arm.evaluate:
    command: evaluate task=armpointnav --scenes {houses} --limit 30 --videos 1 --workers 1 --out {out}
    needs: [houses]
    package: mujoco
    rows:
      once: {what: "`tsgm evaluate task=armpointnav`, drawing 300 episodes and running 30, with one video", unit: s}
  command.doctor:
    command: doctor
    rows:
      once: {what: "`tsgm doctor`", unit: s}
  command.demo:
    command: demo --out {out}
    cold: true
    rows:
      cold: {what: "`tsgm demo` from empty caches: compiling, 20 houses, 30 episodes, 3 videos", unit: s, at_most: 120}
      cached: {what: Again, unit: s}

  cuda.render:
    call: throughput.render
    needs: [town]
    given: {device: cuda, each: 32}
    device: cuda
    rows:
      panoramas: {what: RGB-D rendering by the wall clock. The target is for an H100, unit: panoramas/s, at_least: 200000}
  cuda.train:
    call: throughput.train
    needs: [town]
    given: {device: cuda, environments: 1024}
    device: cuda
    rows:
      frames:
        what: "The whole DAgger loop, `compact`, by the wall clock. The target is for an H100"
        unit: frames/s
        at_least: 38000
        peer: published for batch simulation on an older GPU, 19,000
