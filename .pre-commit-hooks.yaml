- id: clreduce-lint
  name: clreduce lint
  description: Looks for undefined behaviour in OpenCL C kernels
  entry: clreduce lint
  language: python
  files: \.cl$
  # It uses every core itself.
  require_serial: true
