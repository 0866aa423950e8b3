# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Completion for rocket and rocket-test. It asks the program, so it cannot fall behind.

_rocket_npu() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} help one choices=
  help=$("$1" --help 2>/dev/null) || return
  local commands
  commands=$(sed -n '/^subcommands:/I,$s/^  \([a-z][a-z]*\) .*/\1/p' <<<"$help")
  for one in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    grep -qxF -- "$one" <<<"$commands" || continue
    help=$("$1" "$one" --help 2>/dev/null)
    commands=$(sed -n 's/^  ACTION .*{\([a-z,]*\)}.*/\1/p' <<<"$help")
    break
  done

  if [[ $before == --device ]]; then
    choices="auto sim $(compgen -G '/dev/accel/*')"
  elif [[ $word == -* ]]; then
    choices=$(grep -oE '^ +(-[a-z], *)?--[a-z0-9-]+' <<<"$help" | grep -oE -- '--.*')
  elif [[ $before =~ ^--[a-z0-9-]+$ ]]; then
    choices=$(sed -n "s/^ *$before [^ ]*{\([^}]*\)}.*/\1/p" <<<"$help")
  fi
  choices=${choices:-$commands}
  mapfile -t COMPREPLY < <(compgen -W "${choices//,/ }" -- "$word")
}

# With nothing to offer, file names are completed.
complete -o default -F _rocket_npu rocket rocket-test
