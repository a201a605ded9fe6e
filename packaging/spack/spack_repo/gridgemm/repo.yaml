repo:
  namespace: gridgemm
  api: v2.0
