repo:
  namespace: whorl
  api: v2.0
