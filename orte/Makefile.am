# The runtime, its programs and its plugins.
core_sources = \
	orte/daemon/collectives.c \
	orte/daemon/collectives.h \
	orte/daemon/bulk/bulk.c \
	orte/daemon/bulk/bulk.h \
	orte/daemon/bulk/sender.c \
	orte/daemon/bulk/sender.h \
	orte/daemon/bulk/transfer.h \
	orte/daemon/daemon.c \
	orte/daemon/daemon.h \
	orte/daemon/downlinks.c \
	orte/daemon/downlinks.h \
	orte/daemon/fences.c \
	orte/daemon/fences.h \
	orte/daemon/fetches.c \
	orte/daemon/fetches.h \
	orte/daemon/groups.c \
	orte/daemon/groups.h \
	orte/daemon/job_table.c \
	orte/daemon/job_table.h \
	orte/daemon/local_job.c \
	orte/daemon/local_job.h \
	orte/daemon/local_ranks.c \
	orte/daemon/local_ranks.h \
	orte/daemon/parts.h \
	orte/daemon/roll_calls.c \
	orte/daemon/roll_calls.h \
	orte/daemon/services.c \
	orte/daemon/services.h \
	orte/daemon/signals.c \
	orte/daemon/signals.h \
	orte/daemon/unconfirmed_exits.c \
	orte/daemon/unconfirmed_exits.h \
	orte/daemon/uplink.c \
	orte/daemon/uplink.h \
	orte/hardware/fabric.c \
	orte/hardware/fabric.h \
	orte/hardware/gpus.c \
	orte/hardware/gpus.h \
	orte/hardware/gpu_cards.c \
	orte/hardware/gpu_cards.h \
	orte/hardware/division.c \
	orte/hardware/division.h \
	orte/hardware/hwloc_on_demand.c \
	orte/hardware/topology.c \
	orte/hardware/topology.h \
	orte/iof/iof.h \
	orte/iof/outlet.h \
	orte/job/hostfile.c \
	orte/job/hostfile.h \
	orte/job/hosts.c \
	orte/job/hosts.h \
	orte/job/job.c \
	orte/job/job.h \
	orte/job/map.c \
	orte/job/map.h \
	orte/job/spec.c \
	orte/job/spec.h \
	orte/job/rank_ranges.c \
	orte/job/rank_ranges.h \
	orte/job/soft.c \
	orte/job/soft.h \
	orte/job/submission.c \
	orte/job/submission.h \
	orte/mca/dataplane/base/dataplane.c \
	orte/mca/dataplane/base/dataplane.h \
	orte/mca/dataplane/base/links.c \
	orte/mca/dataplane/base/links.h \
	orte/mca/dataplane/base/routes.c \
	orte/mca/dataplane/base/routes.h \
	orte/mca/dataplane/base/stamp.c \
	orte/mca/dataplane/base/stamp.h \
	orte/mca/dataplane/base/payloads.c \
	orte/mca/dataplane/base/payloads.h \
	orte/mca/dataplane/base/transport.c \
	orte/mca/dataplane/base/transport.h \
	orte/mca/dataplane/base/ucx_settings.c \
	orte/mca/dataplane/base/ucx_settings.h \
	orte/mca/dataplane/base/ucx_switches.c \
	orte/mca/dataplane/base/ucx_switches.h \
	orte/mca/grpcomm/base/blocks.c \
	orte/mca/grpcomm/base/blocks.h \
	orte/mca/grpcomm/base/choice.c \
	orte/mca/grpcomm/base/choice.h \
	orte/mca/grpcomm/base/collective.c \
	orte/mca/grpcomm/base/collective.h \
	orte/mca/grpcomm/base/grpcomm.c \
	orte/mca/grpcomm/base/grpcomm.h \
	orte/mca/grpcomm/base/lz4_on_demand.c \
	orte/mca/grpcomm/base/mailbox.c \
	orte/mca/grpcomm/base/mailbox.h \
	orte/mca/grpcomm/base/compression.c \
	orte/mca/grpcomm/base/compression.h \
	orte/mca/grpcomm/base/nearness.c \
	orte/mca/grpcomm/base/nearness.h \
	orte/mca/grpcomm/base/rope.c \
	orte/mca/grpcomm/base/rope.h \
	orte/mca/plm/base/agent.h \
	orte/mca/plm/base/central.c \
	orte/mca/plm/base/central.h \
	orte/mca/plm/base/choice.c \
	orte/mca/plm/base/choice.h \
	orte/mca/plm/base/command.c \
	orte/mca/plm/base/command.h \
	orte/mca/plm/base/bootstrap.c \
	orte/mca/plm/base/bootstrap.h \
	orte/mca/plm/base/control_port.c \
	orte/mca/plm/base/control_port.h \
	orte/mca/plm/base/joiners.c \
	orte/mca/plm/base/joiners.h \
	orte/mca/plm/base/launcher.c \
	orte/mca/plm/base/launcher.h \
	orte/mca/plm/base/plm.h \
	orte/mca/plm/base/reconnects.c \
	orte/mca/plm/base/reconnects.h \
	orte/mca/ras/base/scheduler.c \
	orte/mca/ras/base/scheduler.h \
	orte/net/acceptor.c \
	orte/net/acceptor.h \
	orte/net/client_listener.c \
	orte/net/client_listener.h \
	orte/net/dialer.c \
	orte/net/dialer.h \
	orte/net/link.c \
	orte/net/link.h \
	orte/net/listener.h \
	orte/net/network.c \
	orte/net/network.h \
	orte/net/rendezvous.c \
	orte/net/rendezvous.h \
	orte/net/seal.c \
	orte/net/seal.h \
	orte/net/stream.c \
	orte/net/stream.h \
	orte/libraries/variables.c \
	orte/libraries/variables.h \
	orte/odls/environment.c \
	orte/odls/environment.h \
	orte/overlay/backlog.c \
	orte/overlay/backlog.h \
	orte/overlay/membership.c \
	orte/overlay/membership.h \
	orte/overlay/neighbours.c \
	orte/overlay/neighbours.h \
	orte/overlay/overlay.c \
	orte/overlay/overlay.h \
	orte/overlay/reduction.c \
	orte/overlay/reduction.h \
	orte/overlay/timeouts.h \
	orte/overlay/tree.h \
	orte/proto/roll_call.c \
	orte/proto/roll_call.h \
	orte/proto/bodies.c \
	orte/proto/dispatcher.c \
	orte/proto/dispatcher.h \
	orte/proto/message_table.h \
	orte/proto/message_type.c \
	orte/proto/message_type.h \
	orte/proto/question.c \
	orte/proto/question.h \
	orte/proto/survey.c \
	orte/proto/survey.h \
	orte/proto/tally.c \
	orte/proto/tally.h \
	orte/proto/envelope.c \
	orte/proto/envelope.h \
	orte/proto/failure.c \
	orte/proto/failure.h \
	orte/proto/fleet.c \
	orte/proto/fleet.h \
	orte/proto/message.c \
	orte/proto/message.h \
	orte/proto/requests.c \
	orte/proto/requests.h \
	orte/proto/route.h \
	orte/proto/secret.c \
	orte/proto/secret.h \
	orte/runtime/foreign.c \
	orte/runtime/foreign.h \
	orte/runtime/features.c \
	orte/runtime/features.h \
	orte/hooks/hooks.c \
	orte/hooks/hooks.h \
	orte/runtime/forwarding.c \
	orte/runtime/forwarding.h \
	orte/runtime/tune.c \
	orte/runtime/tune.h \
	orte/runtime/params.c \
	orte/runtime/params.h \
	orte/runtime/param_table.h \
	orte/runtime/settings.c \
	orte/runtime/settings.h

# What test/simulation has stand-ins for.
platform_sources = \
	orte/iof/feed.c \
	orte/iof/feed.h \
	orte/iof/sources.c \
	orte/iof/sources.h \
	orte/iof/stdin_passing.c \
	orte/iof/stdin_passing.h \
	orte/mca/plm/base/agent.c \
	orte/net/listener.c \
	orte/libraries/cleared_environment.c \
	orte/libraries/cleared_environment.h \
	orte/libraries/containers.c \
	orte/libraries/containers.h \
	orte/libraries/guesses.c \
	orte/libraries/guesses.h \
	orte/libraries/invocation.c \
	orte/libraries/invocation.h \
	orte/libraries/linkage.c \
	orte/libraries/linkage.h \
	orte/libraries/mpi_use.c \
	orte/libraries/mpi_use.h \
	orte/libraries/open_mpi.c \
	orte/libraries/open_mpi.h \
	orte/libraries/segments.c \
	orte/libraries/segments.h \
	orte/libraries/shortcuts.c \
	orte/libraries/shortcuts.h \
	orte/libraries/treematch.c \
	orte/libraries/treematch.h \
	orte/libraries/wrappers.c \
	orte/libraries/wrappers.h \
	orte/libraries/site_files.c \
	orte/libraries/site_files.h \
	orte/odls/cleaner.c \
	orte/odls/cleaner.h \
	orte/odls/deaths.c \
	orte/odls/deaths.h \
	orte/odls/descendants.c \
	orte/odls/descendants.h \
	orte/odls/leftovers.c \
	orte/odls/leftovers.h \
	orte/odls/limits.c \
	orte/odls/limits.h \
	orte/odls/memory.c \
	orte/odls/memory.h \
	orte/odls/mounts.c \
	orte/odls/mounts.h \
	orte/odls/copy_list.c \
	orte/odls/copy_list.h \
	orte/odls/term_handlers.c \
	orte/odls/term_handlers.h \
	orte/odls/watchers.c \
	orte/odls/watchers.h \
	orte/odls/process.c \
	orte/odls/process.h \
	orte/odls/strays.c \
	orte/odls/strays.h \
	orte/platform/host.c \
	orte/platform/host.h \
	orte/platform/platform.h \
	orte/platform/programs.c \
	orte/platform/programs.h \
	orte/platform/tasks.c \
	orte/platform/tasks.h \
	orte/pmi/backend.h \
	orte/pmi/archive.c \
	orte/pmi/archive.h \
	orte/pmi/compat/descriptors.h \
	orte/pmi/compat/handshake.c \
	orte/pmi/compat/handshake.h \
	orte/pmi/contact.c \
	orte/pmi/contact.h \
	orte/pmi/compat/port.c \
	orte/pmi/compat/port.h \
	orte/pmi/compat/connections.c \
	orte/pmi/compat/connections.h \
	orte/pmi/embedded.c \
	orte/pmi/embedded.h \
	orte/pmi/folder.c \
	orte/pmi/folder.h \
	orte/pmi/topology_file.c \
	orte/pmi/topology_file.h \
	orte/pmi/host.h \
	orte/pmi/pmi.c \
	orte/pmi/pmi.h \
	orte/pmi/server/pool.c \
	orte/pmi/server/pool.h \
	orte/pmi/server/process.h \
	orte/pmi/server/proxy.c \
	orte/pmi/server/proxy.h \
	orte/pmi/simple/barriers.c \
	orte/pmi/simple/barriers.h \
	orte/pmi/simple/keys.c \
	orte/pmi/simple/keys.h \
	orte/pmi/simple/mapping.c \
	orte/pmi/simple/mapping.h \
	orte/pmi/simple/names.c \
	orte/pmi/simple/names.h \
	orte/pmi/simple/node_attributes.c \
	orte/pmi/simple/node_attributes.h \
	orte/pmi/simple/pmi1.c \
	orte/pmi/simple/pmi1.h \
	orte/pmi/simple/pmi1_wire.c \
	orte/pmi/simple/pmi1_wire.h \
	orte/pmi/simple/pmi2.c \
	orte/pmi/simple/pmi2.h \
	orte/pmi/simple/pmi2_wire.c \
	orte/pmi/simple/pmi2_wire.h \
	orte/pmi/simple/ring.c \
	orte/pmi/simple/ring.h \
	orte/pmi/simple/server.c \
	orte/pmi/simple/server.h \
	orte/pmi/simple/space.c \
	orte/pmi/simple/space.h \
	orte/pmi/simple/spawn.c \
	orte/pmi/simple/spawn.h \
	orte/pmi/simple/spawn_fields.c \
	orte/pmi/simple/spawn_fields.h \
	orte/pmi/spawn_info.c \
	orte/pmi/spawn_info.h

# What only the launch host needs.
head_sources = \
	opal/util/json.c \
	opal/util/json.h \
	orte/head/fleet/bad_hosts.c \
	orte/head/fleet/bad_hosts.h \
	orte/head/clients.c \
	orte/head/clients.h \
	orte/head/connection.c \
	orte/head/connection.h \
	orte/head/session/blame.c \
	orte/head/session/blame.h \
	orte/head/session/errmgr.c \
	orte/head/session/errmgr.h \
	orte/head/session/job_set.c \
	orte/head/session/job_set.h \
	orte/head/head.c \
	orte/head/head.h \
	orte/head/session/host_warnings.c \
	orte/head/session/host_warnings.h \
	orte/head/report/inquiries.c \
	orte/head/report/inquiries.h \
	orte/head/fleet/inventory.c \
	orte/head/fleet/inventory.h \
	orte/head/fleet/jobs.c \
	orte/head/fleet/jobs.h \
	orte/head/fleet/names.c \
	orte/head/fleet/names.h \
	orte/head/fleet/notifications.c \
	orte/head/fleet/notifications.h \
	orte/head/fleet/numbering.c \
	orte/head/fleet/numbering.h \
	orte/head/parts.h \
	orte/head/plan.h \
	orte/head/fleet/queue.c \
	orte/head/fleet/queue.h \
	orte/head/report/roll.c \
	orte/head/report/roll.h \
	orte/head/session/restarts.c \
	orte/head/session/restarts.h \
	orte/head/session/session.c \
	orte/head/session/session.h \
	orte/head/session/sessions.c \
	orte/head/session/sessions.h \
	orte/head/fleet/file_calls.c \
	orte/head/fleet/file_calls.h \
	orte/head/report/report.c \
	orte/head/report/report.h \
	orte/head/session/spawn.c \
	orte/head/session/spawn.h \
	orte/head/report/spread.c \
	orte/head/report/spread.h \
	orte/head/report/status_json.c \
	orte/head/report/status_json.h \
	orte/head/report/status.c \
	orte/head/report/status.h \
	orte/head/session/stderr_notes.c \
	orte/head/session/stderr_notes.h \
	orte/head/session/streams.c \
	orte/head/session/streams.h \
	orte/head/session/teardown.c \
	orte/head/session/teardown.h \
	orte/head/report/timing.c \
	orte/head/report/timing.h \
	orte/head/session/root_cause.c \
	orte/head/session/root_cause.h \
	orte/head/session/watchdog.c \
	orte/head/session/watchdog.h \
	orte/iof/console.c \
	orte/iof/console.h \
	orte/iof/fold.c \
	orte/iof/fold.h \
	orte/iof/folded_output.c \
	orte/iof/folded_output.h \
	orte/iof/label.c \
	orte/iof/label.h \
	orte/iof/repeats.c \
	orte/iof/repeats.h \
	orte/libraries/error_texts.c \
	orte/libraries/error_texts.h \
	orte/libraries/help_messages.c \
	orte/libraries/help_messages.h \
	orte/iof/earlier.c \
	orte/iof/earlier.h \
	orte/iof/writer.c \
	orte/iof/writer.h \
	orte/mca/ras/base/allocation.c \
	orte/mca/ras/base/ras.c \
	orte/mca/ras/base/ras.h \
	orte/rmaps/deal.c \
	orte/rmaps/domains.c \
	orte/rmaps/domains.h \
	orte/rmaps/homes.c \
	orte/rmaps/pattern.c \
	orte/rmaps/pattern.h \
	orte/rmaps/pins.c \
	orte/rmaps/plan.c \
	orte/rmaps/plan.h \
	orte/rmaps/policy.c \
	orte/rmaps/policy.h \
	orte/rmaps/print.c \
	orte/rmaps/rmaps.c \
	orte/rmaps/rmaps.h \
	orte/rmaps/sequence.c \
	orte/rmaps/seat.c \
	orte/rmaps/share.c

command_sources = \
	orte/head/setup.c \
	orte/head/setup.h \
	orte/head/start.c \
	orte/head/start.h \
	orte/tools/cli/client.c \
	orte/tools/cli/client.h \
	orte/tools/cli/command.h \
	orte/tools/cli/environment.c \
	orte/tools/cli/environment.h \
	orte/tools/cli/hydra.c \
	orte/tools/cli/hydra.h \
	orte/tools/cli/intel.c \
	orte/tools/cli/intel.h \
	orte/tools/cli/help.c \
	orte/tools/cli/options.c \
	orte/tools/cli/options.h \
	orte/tools/cli/parse.c \
	orte/tools/cli/resolve.c \
	orte/tools/cli/setters.c \
	orte/tools/cli/setters.h \
	orte/tools/cli/unsupported.c

# Each feature adds its files to the lists above.
include orte/features/attach/Makefile.am
include orte/features/bench/Makefile.am
include orte/features/cache/Makefile.am
include orte/features/doctor/Makefile.am
include orte/features/files/Makefile.am
include orte/features/hangs/Makefile.am
include orte/features/jax/Makefile.am
include orte/features/mpir/Makefile.am
include orte/features/record/Makefile.am
include orte/features/singletons/Makefile.am
include orte/features/singinit/Makefile.am
include orte/features/stacks/Makefile.am
include orte/features/torch/Makefile.am

sim_sources = \
	orte/sim/agenda.c \
	orte/sim/agenda.h \
	orte/sim/conformance.c \
	orte/sim/conformance.h \
	orte/sim/guard.c \
	orte/sim/guard.h \
	orte/sim/heap.c \
	orte/sim/heap.h \
	orte/sim/network.c \
	orte/sim/network.h \
	orte/sim/random.h \
	orte/sim/sim.c \
	orte/sim/sim.h \
	orte/sim/workload.c \
	orte/sim/workload.h

public_HEADERS += orte/include/rollcall/grpcomm.h
dist_template_DATA = orte/tools/rollcall/template/ring.c orte/tools/rollcall/template/pipeline.c \
	orte/tools/rollcall/template/component.mk

bin_PROGRAMS = mpirun rollcalld rollcall
runtime = $(opal_sources) $(core_sources) $(platform_sources)
# With -z now, functions are bound before mpirun and rollcalld fork, rather than in both processes.
AM_LDFLAGS = -Wl,--dynamic-list=$(srcdir)/orte/exports.list -Wl,--as-needed -Wl,-z,now
EXTRA_DIST += orte/exports.list
EXTRA_mpirun_DEPENDENCIES = orte/exports.list
EXTRA_rollcalld_DEPENDENCIES = orte/exports.list
EXTRA_rollcall_DEPENDENCIES = orte/exports.list
# --as-needed drops hwloc and LZ4, which are loaded on demand, and keeps their run paths.
runtime_libs = $(HWLOC_LIBS) $(EVENT_LIBS) $(SODIUM_LIBS) $(JANSSON_LIBS) -lunistring $(LZ4_LIBS) -ldl

mpirun_SOURCES = $(runtime) $(head_sources) $(command_sources) \
	orte/tools/mpirun/command_hooks.c \
	orte/tools/mpirun/command_hooks.h \
	orte/tools/mpirun/front.c \
	orte/tools/mpirun/front.h \
	orte/tools/mpirun/input.c \
	orte/tools/mpirun/input.h \
	orte/tools/mpirun/main.c \
	orte/tools/mpirun/outputs.c \
	orte/tools/mpirun/outputs.h \
	orte/tools/mpirun/preview.c \
	orte/tools/mpirun/preview.h
mpirun_LDADD = $(runtime_libs)

rollcalld_SOURCES = $(runtime) \
	orte/pmi/server/process.c \
	orte/tools/rollcalld/bootstrap_input.c \
	orte/tools/rollcalld/bootstrap_input.h \
	orte/tools/rollcalld/inquiries.c \
	orte/tools/rollcalld/inquiries.h \
	orte/tools/rollcalld/main.c \
	orte/tools/rollcalld/stdio_link.c \
	orte/tools/rollcalld/stdio_link.h \
	orte/tools/rollcalld/supervisor.c \
	orte/tools/rollcalld/supervisor.h
rollcalld_LDADD = $(runtime_libs)

rollcall_SOURCES = $(runtime) $(head_sources) $(command_sources) $(sim_sources) \
	orte/tools/rollcall/attach.c \
	orte/tools/rollcall/bench.c \
	orte/tools/rollcall/check.c \
	orte/tools/rollcall/commands.h \
	orte/tools/rollcall/doctor.c \
	orte/tools/rollcall/dvm.c \
	orte/tools/rollcall/info.c \
	orte/tools/rollcall/kill.c \
	orte/tools/rollcall/batch_jobs.c \
	orte/tools/rollcall/batch_jobs.h \
	orte/tools/rollcall/launches.c \
	orte/tools/rollcall/launches.h \
	orte/tools/rollcall/main.c \
	orte/tools/rollcall/new.c \
	orte/tools/rollcall/options.c \
	orte/tools/rollcall/plot.c \
	orte/tools/rollcall/plot.h \
	orte/tools/rollcall/ps.c \
	orte/tools/rollcall/quantities.c \
	orte/tools/rollcall/quantities.h \
	orte/tools/rollcall/results.c \
	orte/tools/rollcall/results.h \
	orte/tools/rollcall/sim.c
rollcall_LDADD = $(runtime_libs) -lm

if WITH_LIBDW
plugin_PROGRAMS += rollcall-unwind rollcall-watch
tracing = opal/sys/blocking.c opal/sys/files.c opal/util/log.c opal/util/loop.c \
	opal/util/mem.c opal/util/problem.c opal/util/strv.c opal/util/text.c \
	orte/libraries/waits.c \
	orte/libraries/waits.h \
	orte/odls/descendants.c \
	orte/odls/watchers.c \
	orte/tools/unwind/mappings.c \
	orte/tools/unwind/mappings.h \
	orte/tools/unwind/modules.c \
	orte/tools/unwind/modules.h \
	orte/tools/unwind/symbols.c \
	orte/tools/unwind/symbols.h \
	orte/tools/unwind/system_call.c \
	orte/tools/unwind/system_call.h \
	orte/tools/unwind/tracer.c \
	orte/tools/unwind/tracer.h
rollcall_unwind_SOURCES = $(tracing) \
	orte/tools/unwind/main.c \
	orte/tools/unwind/python.c \
	orte/tools/unwind/python.h \
	orte/tools/unwind/sampling.c \
	orte/tools/unwind/sampling.h \
	orte/tools/unwind/stack.c \
	orte/tools/unwind/stack.h
rollcall_unwind_LDADD = $(LIBDW_LIBS) $(EVENT_LIBS) $(JANSSON_LIBS) -ldl
rollcall_watch_SOURCES = $(tracing) opal/util/idset.c \
	orte/tools/watch/debug_registers.c \
	orte/tools/watch/debug_registers.h \
	orte/tools/watch/main.c \
	orte/tools/watch/returns.c \
	orte/tools/watch/returns.h \
	orte/tools/watch/site.c \
	orte/tools/watch/site.h \
	orte/tools/watch/threads.c \
	orte/tools/watch/threads.h \
	orte/tools/watch/traffic.c \
	orte/tools/watch/traffic.h \
	orte/tools/watch/verdict.c \
	orte/tools/watch/verdict.h
rollcall_watch_LDADD = $(LIBDW_LIBS) $(EVENT_LIBS) -ldl
endif

plugin_flags = -shared -Wl,--as-needed
slurm_allocation = orte/mca/ras/slurm/allocation.c orte/mca/ras/slurm/allocation.h

plugin_PROGRAMS += mca_grpcomm_direct.so
mca_grpcomm_direct_so_SOURCES = orte/mca/grpcomm/direct/direct.c orte/mca/grpcomm/direct/trees.h
mca_grpcomm_direct_so_LDFLAGS = $(plugin_flags)

plugin_PROGRAMS += mca_grpcomm_rcd.so
mca_grpcomm_rcd_so_SOURCES = orte/mca/grpcomm/rcd/rcd.c
mca_grpcomm_rcd_so_LDFLAGS = $(plugin_flags)

plugin_PROGRAMS += mca_grpcomm_brks.so
mca_grpcomm_brks_so_SOURCES = orte/mca/grpcomm/brks/brks.c
mca_grpcomm_brks_so_LDFLAGS = $(plugin_flags)

plugin_PROGRAMS += mca_dataplane_oob.so
mca_dataplane_oob_so_SOURCES = orte/mca/dataplane/oob/oob.c
mca_dataplane_oob_so_LDFLAGS = $(plugin_flags)

if WITH_UCX
plugin_PROGRAMS += mca_dataplane_ucx.so
mca_dataplane_ucx_so_SOURCES = \
	orte/mca/dataplane/ucx/devices.c \
	orte/mca/dataplane/ucx/devices.h \
	orte/mca/dataplane/ucx/listener.c \
	orte/mca/dataplane/ucx/listener.h \
	orte/mca/dataplane/ucx/ucx.c \
	orte/mca/dataplane/ucx/worker.c \
	orte/mca/dataplane/ucx/worker.h
mca_dataplane_ucx_so_LDFLAGS = $(plugin_flags)
mca_dataplane_ucx_so_LDADD = $(UCX_LIBS)
endif

plugin_PROGRAMS += mca_plm_ssh.so
mca_plm_ssh_so_SOURCES = orte/mca/plm/ssh/ssh.c
mca_plm_ssh_so_LDFLAGS = $(plugin_flags)

plugin_PROGRAMS += mca_plm_slurm.so
mca_plm_slurm_so_SOURCES = orte/mca/plm/slurm/slurm.c orte/mca/plm/slurm/no_kill.c orte/mca/plm/slurm/no_kill.h $(slurm_allocation)
mca_plm_slurm_so_LDFLAGS = $(plugin_flags)

plugin_PROGRAMS += mca_plm_join.so
mca_plm_join_so_SOURCES = orte/mca/plm/join/join.c
mca_plm_join_so_LDFLAGS = $(plugin_flags)

plugin_PROGRAMS += mca_ras_hostfile.so
mca_ras_hostfile_so_SOURCES = orte/mca/ras/hostfile/hostfile.c
mca_ras_hostfile_so_LDFLAGS = $(plugin_flags)

plugin_PROGRAMS += mca_ras_slurm.so
mca_ras_slurm_so_SOURCES = orte/mca/ras/slurm/slurm.c $(slurm_allocation) \
	orte/mca/ras/slurm/control.c orte/mca/ras/slurm/control.h \
	orte/mca/ras/slurm/variables.c orte/mca/ras/slurm/variables.h
mca_ras_slurm_so_LDFLAGS = $(plugin_flags)

plugin_PROGRAMS += mca_plm_pbs.so
mca_plm_pbs_so_SOURCES = orte/mca/plm/pbs/pbs.c
mca_plm_pbs_so_LDFLAGS = $(plugin_flags)

plugin_PROGRAMS += mca_plm_lsf.so
mca_plm_lsf_so_SOURCES = orte/mca/plm/lsf/lsf.c
mca_plm_lsf_so_LDFLAGS = $(plugin_flags)

plugin_PROGRAMS += mca_plm_gridengine.so
mca_plm_gridengine_so_SOURCES = orte/mca/plm/gridengine/gridengine.c
mca_plm_gridengine_so_LDFLAGS = $(plugin_flags)

plugin_PROGRAMS += mca_ras_pbs.so
mca_ras_pbs_so_SOURCES = orte/mca/ras/pbs/pbs.c
mca_ras_pbs_so_LDFLAGS = $(plugin_flags)

plugin_PROGRAMS += mca_ras_lsf.so
mca_ras_lsf_so_SOURCES = orte/mca/ras/lsf/lsf.c
mca_ras_lsf_so_LDFLAGS = $(plugin_flags)
mca_ras_lsf_so_LDADD = $(HWLOC_LIBS)

plugin_PROGRAMS += mca_ras_gridengine.so
mca_ras_gridengine_so_SOURCES = orte/mca/ras/gridengine/gridengine.c
mca_ras_gridengine_so_LDFLAGS = $(plugin_flags)

plugin_PROGRAMS += mca_ras_unsupported.so
mca_ras_unsupported_so_SOURCES = orte/mca/ras/unsupported/unsupported.c
mca_ras_unsupported_so_LDFLAGS = $(plugin_flags)

plugin_PROGRAMS += rollcall_pmix.so
rollcall_pmix_so_SOURCES = \
	orte/pmi/compat/events.c \
	orte/pmi/compat/events.h \
	orte/pmi/compat/imports.h \
	orte/pmi/compat/sockets.c \
	orte/pmi/compat/sockets.h \
	orte/pmi/compat/credentials.h \
	orte/pmi/compat/threads.h \
	orte/pmi/pmix/clients.c \
	orte/pmi/pmix/collectives.c \
	orte/pmi/pmix/commits.c \
	orte/pmi/pmix/commits.h \
	orte/pmi/pmix/description.c \
	orte/pmi/pmix/description.h \
	orte/pmi/pmix/events.c \
	orte/pmi/pmix/exchange.c \
	orte/pmi/pmix/exchange.h \
	orte/pmi/pmix/queries.c \
	orte/pmi/pmix/spawn.c \
	orte/pmi/pmix/calls.c \
	orte/pmi/pmix/calls.h \
	orte/pmi/pmix/fetches.c \
	orte/pmi/pmix/infos.c \
	orte/pmi/pmix/infos.h \
	orte/pmi/pmix/module.h \
	orte/pmi/pmix/registry.c \
	orte/pmi/pmix/registry.h \
	orte/pmi/pmix/names.c \
	orte/pmi/pmix/server.c \
	orte/pmi/pmix/site.c \
	orte/pmi/pmix/site.h \
	orte/pmi/pmix/upcalls.h
rollcall_pmix_so_LDFLAGS = $(plugin_flags)
rollcall_pmix_so_LDADD = $(PMIX_LIBS) $(HWLOC_LIBS)
