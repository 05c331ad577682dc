# The programs that judge the files under deploy/ and .github/.
name: validators
channels:
  - conda-forge
dependencies:
  - actionlint
  - docker-compose
  - kubernetes-client
