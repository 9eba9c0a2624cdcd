benchmark: objectnav_rsvg.yaml
# From "Semantic Environment Atlas for Object-Goal Navigation" (arXiv 2410.09081), over all 21 categories.
published:
  RSVG: {all: [39.0, 13.7]}
