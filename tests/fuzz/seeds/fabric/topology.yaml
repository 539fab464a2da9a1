- topology: racks
  cluster_default: true
  block:
    block_sizes: [1, 2]
    blocks:
      - {block: a, nodes: "n[0-1]"}
      - {block: b, nodes: "n[2-3]"}
