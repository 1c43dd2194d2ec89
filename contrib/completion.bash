# Bash completion for Rollcall. Options, parameters and components come from the programs themselves.
_rollcall_options() { # COMMAND...: it prints its help
  "$@" 2>/dev/null | sed '/^Refused:/,$d' | grep -oE '(^|[ [])--?[A-Za-z][A-Za-z-]*' | tr -d ' ['
}

_rollcall_components() { # FRAMEWORK
  rollcall info 2>/dev/null | awk -v framework="$1" '$1 == framework && $3 == "(priority" {print $2}'
}

# Fails unless the word being typed is the value of an option that we know values for.
_rollcall_values() { # PREVIOUS-WORD
  case $1 in
    -*mca) rollcall info 2>/dev/null | awk '$2 == "=" {print $1}' ;;
    -*map-by) echo slot node hwthread core l3cache numa package gpu ;;
    -*bind-to) echo none hwthread core l3cache numa package ;;
    -*rank-by) echo slot node fill span ;;
    --component) _rollcall_components grpcomm ;;
    *) ((COMP_CWORD > 2)) && [[ ${COMP_WORDS[COMP_CWORD - 2]} == -*mca ]] && _rollcall_components "$1" ;;
  esac
}

_rollcall_words() { # PROGRAM WORD PREVIOUS-WORD
  _rollcall_values "$3" && return
  case ${1##*/}:$COMP_CWORD:${COMP_WORDS[1]}:$2 in
    rollcalld:*) _rollcall_options "$1" --help ;;
    rollcall:1:*) echo info ps dvm new check sim ;;
    rollcall:2:dvm:*) echo start stop ;;
    rollcall:*:dvm:*) echo --name -H --hostfile --mca --retry-launch --join --secret-file -v ;;
    rollcall:*:-*) _rollcall_options "$1" "${COMP_WORDS[1]}" --help ;;
    rollcall:2:check:*) _rollcall_components grpcomm ;;
    rollcall:2:new:*) echo grpcomm ;;
    mpi*:*:*:-*) _rollcall_options "$1" --help=all ;;
    mpi*:*:*:?*) [[ $3 == -* ]] || { compgen -c -- "$2" && compgen -f -- "$2"; } ;;
  esac
}

_rollcall_complete() {
  mapfile -t COMPREPLY < <(compgen -W "$(_rollcall_words "$@")" -- "$2")
}

complete -o default -F _rollcall_complete mpirun mpiexec mpirun.rollcall mpiexec.rollcall rollcall rollcalld
