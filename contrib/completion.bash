# Bash completion for Rollcall. The options come from the programs' own --help.
_rollcall_options() {
  "$@" 2>/dev/null | grep -oE '(^|[ [])--?[A-Za-z][A-Za-z-]*' | tr -d ' ['
}

_rollcall_complete() {
  local words
  case $3 in
    --mca | -mca | --prtemca) words=$(rollcall info 2>/dev/null | awk '$2 == "=" {print $1}') ;;
    --map-by | -map-by) words="slot node hwthread core l3cache numa package gpu" ;;
    --bind-to | -bind-to) words="none hwthread core l3cache numa package" ;;
    --rank-by | -rank-by) words="slot node fill span" ;;
    rollcall | */rollcall) words="info ps dvm new check sim" ;;
    dvm) words="start stop" ;;
    *)
      [[ $2 == -* ]] || return 0
      case ${1##*/} in
        rollcall) words=$(_rollcall_options "$1" "${COMP_WORDS[1]}" --help) ;;
        rollcalld) words=$(_rollcall_options "$1" --help) ;;
        *) words=$(_rollcall_options "$1" --help=all) ;;
      esac
      ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}

complete -o default -F _rollcall_complete mpirun mpiexec mpirun.rollcall mpiexec.rollcall rollcall rollcalld
