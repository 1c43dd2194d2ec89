# Bash completion for Rollcall. Options, parameters and components come from the programs themselves.
# Where nothing is offered, bash completes the name of a file.
_rollcall_options() { # COMMAND...: it prints its help
  "$@" 2>/dev/null | grep -oE '(^|[ [])--?[A-Za-z][A-Za-z-]*' | tr -d ' ['
}

_rollcall_components() { # FRAMEWORK
  rollcall info 2>/dev/null | awk -v framework="$1" '$1 == framework && $3 == "(priority" {print $2}'
}

# Fails unless the word being typed is the value of an option that we know values for.
_rollcall_values() { # PREVIOUS-WORD
  case $1 in
    -*pmixmca) ;;
    -*mca) rollcall info 2>/dev/null | awk '$2 == "=" {print $1}' ;;
    -*map-by) echo slot node seq hwthread core l3cache numa package gpu ;;
    -*bind-to) echo none hwthread core l3cache numa package ;;
    -*rank-by) echo slot node fill span ;;
    --component) _rollcall_components grpcomm ;;
    *) ((COMP_CWORD > 2)) && [[ ${COMP_WORDS[COMP_CWORD - 2]} == -*mca ]] && _rollcall_components "$1" ;;
  esac
}

# Fails unless the word being typed is an option or a subcommand.
_rollcall_words() { # PROGRAM WORD PREVIOUS-WORD
  case ${1##*/}:$COMP_CWORD:${COMP_WORDS[1]}:$2 in
    rollcall:1:*) echo info ps stacks attach kill dvm doctor new check sim bench ;;
    rollcall:2:dvm:*) echo start status stop ;;
    rollcall:*:dvm:-*)
      echo --name
      [[ ${COMP_WORDS[2]} != start ]] || echo -H --hostfile --mca --retry-launch --join --secret-file -v
      ;;
    rollcall:*:doctor:-*) echo -H --hostfile --mca --join --secret-file -v ;;
    rollcall:*:bench:-*) echo -H --hostfile --join --secret-file -v && _rollcall_options "$1" bench --help ;;
    rollcall:*:-*) _rollcall_options "$1" "${COMP_WORDS[1]}" --help ;;
    rollcall:2:check:*) _rollcall_components grpcomm ;;
    rollcall:2:new:*) echo grpcomm ;;
    rollcalld:*:*:-* | rollcalld:1:*) _rollcall_options "$1" --help ;;
    mpi*:*:*:-* | oshrun*:*:*:-*) _rollcall_options "$1" --help=all ;;
    *) return 1 ;;
  esac
}

_rollcall_takes_value() { # PROGRAM WORD
  [[ $2 =~ ^--?([A-Za-z-]+)$ ]] && "$1" --help=all 2>/dev/null | grep -E "^  (-.*, )?--?${BASH_REMATCH[1]}(, -[^ ]+)* [A-Z]" >/dev/null
}

_rollcall_complete() { # PROGRAM WORD PREVIOUS-WORD
  local words
  if words=$(_rollcall_values "$3" || _rollcall_words "$@"); then
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
  elif [[ ${1##*/} != rollcall* && $2 && $2 != */* ]] && ! _rollcall_takes_value "$1" "$3"; then
    # Names of files must not go through compgen -W, which would run a $(...) in one.
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -c -f -- "$2")
  fi
}

complete -o default -F _rollcall_complete {mpirun,mpiexec,oshrun}{,.rollcall} rollcall rollcalld
