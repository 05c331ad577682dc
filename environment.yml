# Current releases of the libraries, for systems whose own are old. Take all of them from the one prefix:
#
#   micromamba create -y -p "$PWD/build/env" -f environment.yml
#   make LIBRARY_PREFIX="$PWD/build/env"
name: penstock
channels:
  - conda-forge
dependencies:
  - librdkafka >=2.14
  - libhiredis >=1.3
  - libuv
  - libcurl
  - libmicrohttpd
  - yaml
  - jansson
  - openssl >=3
  - xxhash
