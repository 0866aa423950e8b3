# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Installing Debian packages, and unpacking ones that must not be installed.

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    die "root is needed to run: $*"
  fi
}

# system_apt ARG...: apt-get as root. Set-up steps that run together take turns.
system_apt() {
  quietly as_root env DEBIAN_FRONTEND=noninteractive flock --close "$CACHE" apt-get "$@"
}

# install_packages NAME...: installs those that are missing.
install_packages() {
  command -v dpkg-query >/dev/null ||
    die "set-up needs Debian's package tools; elsewhere, install the equivalents of: $*"
  local name missing=()
  for name; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$name" 2>/dev/null) == installed* ]] ||
      missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  say "installing ${missing[*]}"
  # One unreachable third-party source must not stop us: the install below is the real test.
  system_apt update || true
  system_apt install -y --no-install-recommends "${missing[@]}"
}

debian_mirrors() {
  # shellcheck disable=SC2016 # $(...) is apt's own template syntax.
  apt-get indextargets --format '$(REPO_URI) $(RELEASE)' 'Origin: Debian' 'Component: main' | sort -u
}

# The system's mirrors; or with $SUITES, its main mirror for each of those suites.
apt_sources() {
  local main suite
  [[ -n ${SUITES:-} ]] || { debian_mirrors && return; }
  main=$(debian_mirrors | awk '$2 !~ /-/ && !found++ { print $1 }')
  for suite in $SUITES; do echo "$main $suite"; done
}

# private_apt DIR ARG...: apt-get, downloading into DIR, with apt_sources plus their arm64 and
# source indexes. The system's own sources and architectures stay as they are.
private_apt() {
  local dir=$1 apt=$1/.apt
  shift
  if [[ ! -d $apt ]]; then
    mkdir -p "$apt"/{lists/partial,cache/archives/partial,empty}
    : >"$apt/status"
    # Container images are shipped without their indexes.
    [[ -n $(debian_mirrors) ]] || system_apt update
    apt_sources | while read -r uri suite; do
      printf '%s %s %s main\n' deb "$uri" "$suite" deb-src "$uri" "$suite"
    done >"$apt/sources.list"
    [[ -s $apt/sources.list ]] || die "apt knows no Debian mirror"
    cat >"$apt/apt.conf" <<CONF
Dir::Etc::SourceList "$apt/sources.list";
Dir::Etc::SourceParts "$apt/empty";
Dir::State::Lists "$apt/lists";
Dir::State::status "$apt/status";
Dir::Cache "$apt/cache";
APT::Architectures { "$(dpkg --print-architecture)"; "arm64"; };
APT::Sandbox::User "$(id -un)";
CONF
    quietly apt-get -c "$apt/apt.conf" update
  fi
  (cd "$dir" && quietly apt-get -c "$apt/apt.conf" "$@")
}

# unpack_packages DIR NAME...: the packages' files under DIR.
unpack_packages() {
  local dir=$1 deb
  shift
  private_apt "$dir" download "$@"
  for deb in "$dir"/*.deb; do
    dpkg-deb -x "$deb" "$dir"
  done
  rm -rf "$dir"/*.deb "$dir/.apt"
}
