# shellcheck shell=bash
# Sourced by the other scripts.

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the named Debian packages that are missing, and says so first.
need_packages() {
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == "install ok installed" ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing with apt-get: ${missing[*]}" >&2
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2
}

# A driver with known bugs, and what it takes to build clreduce and repro.c.
need_opencl() {
  need_packages build-essential pocl-opencl-icd ocl-icd-opencl-dev
}

# Fails unless the reduction in folder $1 reached its end with a clean, reproduced kernel.
expect_confirmed() {
  grep -q '"stopped": "fixpoint"' "$1/result.json"
  grep -q '"guard": "clean"' "$1/result.json"
  echo "confirmed: $1"
}
