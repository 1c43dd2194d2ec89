/* The table of Rollcall's own parameters. This file is included twice or more, by params.h and
 * params.c. Components add their parameters through their descriptors.
 *
 * A row has the parameter's type, scope, name, default, and for an INT its bounds; then the text
 * that `rollcall info` and docs/parameters.md show. The scope says where the value is found:
 *
 *     FLEET   fleet->params.NAME, fixed when the daemons start
 *     JOB     job->options.params.NAME, from each job's mpirun
 *     BOTH    both of those */

/* clang-format off */
TEXT(FLEET, grpcomm, "",
    "The collective algorithm: a name such as rcd, a file, or ^NAME to exclude one. Empty means "
    "the enabled one of highest priority.")
TEXT(FLEET, dataplane, "",
    "How collectives travel. Empty means UCX, with relaying where that fails; ucx demands UCX; "
    "oob only relays, and opens no UCX port.")
TEXT(FLEET, plm, "",
    "How daemons start: ssh, or a scheduler's name. Empty means the scheduler inside its "
    "allocation, and otherwise ssh.")
TEXT(FLEET, ras, "",
    "Where hosts come from when the command line names none. ^slurm ignores a Slurm allocation.")
TEXT(FLEET, mca_base_component_path, "",
    "Folders to search for components before the installation's own, separated by colons. They "
    "must exist on every host.")
TEXT(JOB, mca_base_env_list, "",
    "Variables to give every rank, as for -x, separated by semicolons.")
TEXT(BOTH, mca_base_envar_file_prefix, "",
    "Files of parameters and variables, as for --tune, separated by commas.")
TEXT(JOB, mca_base_env_list_delimiter, ";",
    "What separates the variables in mca_base_env_list.")
INT(FLEET, grpcomm_park_limit, "2048", 0, 1 << 24,
    "How many MB of a job's collective messages a daemon keeps for collectives that it has not "
    "started yet, before it fails the job.")
SECONDS(FLEET, dataplane_link_timeout, "2",
    "How long a UCX link may take to come up before it is replaced by relaying. Ten times as long "
    "is allowed when UCX is demanded.")
INT(FLEET, routed_radix, "64", 1, MAX_HOSTS,
    "How many daemons each daemon starts and stays connected to. Lower it to spread the launch "
    "over more hosts.")
TEXT(FLEET, plm_rsh_agent, "ssh",
    "The command that runs a daemon on another host. It gets the host and a shell command, and "
    "must pass its stdin on.")
TEXT(FLEET, plm_rsh_args, "",
    "Further arguments for the launch agent, such as -p 2222. They go before the host's name.")
BOOL(FLEET, plm_rsh_no_tree_spawn, "false",
    "Start every daemon from the launch host. Set it when the other hosts cannot log in to each "
    "other.")
INT(FLEET, plm_rsh_num_concurrent, "128", 1, MAX_HOSTS,
    "How many logins a daemon may have in progress at once.")
SECONDS(FLEET, plm_launch_timeout, "60",
    "How long a daemon waits for those that it starts, or mpirun for those that are to join. 0 "
    "waits for ever.")
BOOL(FLEET, plm_launch_retry, "false",
    "Run a failed launch agent again until plm_launch_timeout. Set it for pods that may not be up "
    "yet.")
TEXT(FLEET, plm_daemon_path, "",
    "The path of the file rollcalld on other hosts. A host that has no such program tries the "
    "launch host's path. ssh launches only.")
TEXT(FLEET, plm_launch_agent, "",
    "A command through which rollcalld is run on every host that has ranks, such as a container "
    "runtime's, as --launch-agent gives.")
TEXT(FLEET, plm_invitation_dir, "",
    "A folder that all hosts share, where daemons find their secret if the scheduler's agent has "
    "no stdin (PBS, LSF). Empty means the home folder.")
TEXT(FLEET, ras_default_hostfile, "",
    "The host file to use when neither the command line nor a scheduler gives any hosts.")
TEXT(FLEET, ras_default_slots, "",
    "The slots of a host for which none are stated: a number, or one for each of its cores, "
    "hwthreads, packages or numas. Empty means cores.")
BOOL(FLEET, ras_keep_fqdn_hostnames, "true",
    "Use host names as they are written. If false their domains are cut off, so that a and "
    "a.example.org are one host.")
BOOL(JOB, rmaps_sequential, "false",
    "Give each rank the next host in the list, as --map-by seq does, whatever else --map-by says.")
BOOL(JOB, rmaps_base_inherit, "false",
    "Place spawned jobs by the first program's --map-by, --rank-by and --bind-to, unless they "
    "have their own.")
BOOL(JOB, rmaps_base_oversubscribe, "false",
    "Allow more ranks than slots, and ranks that share a GPU, as --oversubscribe does.")
TEXT(JOB, rmaps_default_mapping_policy, "",
    "The value of --map-by when that is not given.")
TEXT(JOB, rmaps_default_ranking_policy, "",
    "The value of --rank-by when that is not given.")
TEXT(JOB, hwloc_default_binding_policy, "",
    "The value of --bind-to when that is not given.")
TEXT(JOB, hwloc_membind, "",
    "The value of --membind when that is not given.")
BOOL(JOB, hwloc_base_use_hwthreads_as_cpus, "false",
    "Count hardware threads rather than cores, as --use-hwthread-cpus does.")
SECONDS(FLEET, errmgr_heartbeat_timeout, "30",
    "How long a daemon may be silent before its host counts as lost. 0 turns heartbeats off.")
SECONDS(BOTH, errmgr_warn_after, "10",
    "How long start-up may wait for a daemon or a rank before mpirun says who is missing. 0 never "
    "says.")
BOOL(JOB, errmgr_abort_on_nonzero_status, "true",
    "End the job when a rank exits with a status other than 0. If false the others run on, and "
    "mpirun still returns that status.")
BOOL(JOB, errmgr_allow_exit_without_sync, "false",
    "Let a rank exit with status 0 without MPI_Finalize, or without joining at all, unless others "
    "then wait for it across hosts.")
SECONDS(JOB, errmgr_hang_timeout, "0",
    "As --hang-timeout: a job in which no rank has made progress for so long is ended. 0 never "
    "ends one.")
SECONDS(JOB, errmgr_report_hang, "0",
    "As --report-hang: such a job is reported after so long, and goes on. 0 reports none.")
SECONDS(JOB, errmgr_save_timeout, "60",
    "Under a scheduler, once the ranks have had a signal such as USR1: how long the others may go "
    "on saving their state after one has exited with a failure.")
INT(JOB, errmgr_host_failures, "2", 0, 1000000,
    "With --restarts, how many attempts may fail on a host before a spare replaces it. Before the "
    "last restart, one is enough. 0 replaces only hosts that are lost.")
SECONDS(JOB, errmgr_restart_backoff, "30",
    "With --restarts, the longest pause before a restart. Pauses start at 0.5 s, and double while "
    "attempts keep failing within this time. 0 never pauses.")
SECONDS(BOTH, odls_base_sigkill_timeout, "3",
    "How long ranks have between SIGTERM and SIGKILL when a job is ended. Unless it is set, a job "
    "that the scheduler ends has all of the scheduler's grace time, and after a SIGTERM from "
    "outside, ranks that handle it have 30 s.")
TEXT(JOB, odls_forward_env, "all",
    "Which of mpirun's variables reach other hosts: all that do not describe one host; only those "
    "for tuning, such as OMP_*, UCX_*, FI_* and NCCL_*; or none but the MPI library's and the "
    "scheduler's.")
BOOL(JOB, odls_propagate_limits, "true",
    "Give ranks on every host mpirun's soft limits on core size and stack. If false they have "
    "those of their login.")
TEXT(JOB, record_file, "",
    "Where to write each job's record, besides any --record. Its folders are made, and a failure "
    "to write it leaves the job's status alone. %p is mpirun's pid, %h its host, %u the user, %t "
    "the time, %n the job's name and %j the scheduler's job.")
BOOL(JOB, odls_shortcuts, "true",
    "Speed up the ranks' start: give them the topology, and keep Open MPI from probing for "
    "fabrics that the host lacks. False turns all of that off.")
BOOL(FLEET, oob_seal_payloads, "true",
    "Encrypt and authenticate the ranks' output and the data of collectives, as all else between "
    "daemons always is. False saves some CPU time on a network that you trust.")
INT(FLEET, oob_tcp_port, "0", 0, 65535,
    "The control port of every process that needs one. Once set, even to 0 for any port, it "
    "overrides the variable PORT.")
TEXT(FLEET, oob_tcp_advertise, "",
    "The ADDRESS or ADDRESS:PORT that other daemons should dial to reach this host. Set it behind "
    "NAT or a port mapping.")
TEXT(FLEET, oob_tcp_if_include, "",
    "The only interfaces or subnets to offer for control links, such as ib0,10.1.0.0/16. Empty "
    "means all but loopback.")
TEXT(FLEET, oob_tcp_if_exclude, "",
    "Interfaces or subnets not to offer for control links, such as docker*.")
SECONDS(FLEET, oob_tcp_connect_timeout, "1.5",
    "How long a daemon dials its parent before it uses the launch agent's stdin and stdout "
    "instead.")
TEXT(JOB, iof_stdout, "auto",
    "What a rank's stdout is: a terminal, to which programs flush each line, or a pipe, which is "
    "faster. auto gives a terminal to MPI programs, and to all if mpirun writes to one; otherwise "
    "it sets PYTHONUNBUFFERED.")
SECONDS(JOB, iof_fold_delay, "1",
    "With --output fold: how long a line waits for other ranks to write it too.")
BOOL(JOB, iof_help_aggregate, "true",
    "Show a warning of Open MPI's once, with the ranks that have repeated it. Output files keep "
    "every copy.")
INT(JOB, cache_size, "512", 1, 1 << 24,
    "How many MB of the folders of --cache each daemon keeps. What it has dropped is read again if "
    "the kernel no longer has it either.")
INT(JOB, pmi_share_from, "128", 0, MAX_RANKS,
    "From how many ranks a job's PMIx data is kept once for each host, in shared memory, and not "
    "in every rank. 0 for never. PMIX_MCA_gds overrides it.")
INT(JOB, pmi_lazy_from, "8192", 0, MAX_RANKS,
    "From how many ranks libpmix is told of a rank on another host only when that rank's data is "
    "read. 0 for never, which suits a job whose ranks each talk to all others.")
INT(FLEET, pmi_jobs_per_server, "32", 1, INT32_MAX,
    "How many jobs share a libpmix process under standing daemons before a fresh one takes over. "
    "Lower it if large jobs make that process grow too much.")
/* clang-format on */
