# The runtime, its programs and its plugins.
orte_sources = \
	orte/daemon/daemon.c \
	orte/daemon/daemon.h \
	orte/daemon/desk.c \
	orte/daemon/exchange.c \
	orte/daemon/fence.c \
	orte/daemon/local_job.c \
	orte/daemon/local_rank.c \
	orte/daemon/reports.c \
	orte/daemon/reports.h \
	orte/daemon/roll.c \
	orte/daemon/services.c \
	orte/daemon/state.h \
	orte/daemon/survey.c \
	orte/hardware/fabric.c \
	orte/hardware/fabric.h \
	orte/hardware/gpus.c \
	orte/hardware/gpus.h \
	orte/hardware/topology.c \
	orte/hardware/topology.h \
	orte/iof/feed.c \
	orte/iof/feed.h \
	orte/iof/iof.h \
	orte/iof/sources.c \
	orte/iof/sources.h \
	orte/iof/stdin_passing.c \
	orte/iof/stdin_passing.h \
	orte/job/hostfile.c \
	orte/job/hostfile.h \
	orte/job/hosts.c \
	orte/job/hosts.h \
	orte/job/job.c \
	orte/job/job.h \
	orte/job/map.c \
	orte/job/map.h \
	orte/job/request.c \
	orte/job/request.h \
	orte/mca/dataplane/base/dataplane.c \
	orte/mca/dataplane/base/dataplane.h \
	orte/mca/dataplane/base/stamp.c \
	orte/mca/dataplane/base/stamp.h \
	orte/mca/dataplane/base/transport.h \
	orte/mca/dataplane/base/ucx_settings.c \
	orte/mca/dataplane/base/ucx_settings.h \
	orte/mca/grpcomm/base/blocks.c \
	orte/mca/grpcomm/base/blocks.h \
	orte/mca/grpcomm/base/choice.c \
	orte/mca/grpcomm/base/choice.h \
	orte/mca/grpcomm/base/collective.c \
	orte/mca/grpcomm/base/collective.h \
	orte/mca/grpcomm/base/envelope.c \
	orte/mca/grpcomm/base/envelope.h \
	orte/mca/grpcomm/base/grpcomm.c \
	orte/mca/grpcomm/base/grpcomm.h \
	orte/mca/grpcomm/base/rope.c \
	orte/mca/grpcomm/base/rope.h \
	orte/mca/plm/base/agent.c \
	orte/mca/plm/base/agent.h \
	orte/mca/plm/base/invitation.c \
	orte/mca/plm/base/invitation.h \
	orte/mca/plm/base/launcher.c \
	orte/mca/plm/base/lobby.c \
	orte/mca/plm/base/lobby.h \
	orte/mca/plm/base/plm.h \
	orte/mca/ras/base/scheduler.c \
	orte/mca/ras/base/scheduler.h \
	orte/odls/environment.c \
	orte/odls/environment.h \
	orte/odls/linkage.c \
	orte/odls/linkage.h \
	orte/odls/process.c \
	orte/odls/process.h \
	orte/odls/segments.c \
	orte/odls/segments.h \
	orte/odls/shortcuts.c \
	orte/odls/shortcuts.h \
	orte/odls/signals.c \
	orte/odls/signals.h \
	orte/odls/strays.c \
	orte/odls/strays.h \
	orte/oob/acceptor.c \
	orte/oob/acceptor.h \
	orte/oob/dialer.c \
	orte/oob/dialer.h \
	orte/oob/door.c \
	orte/oob/door.h \
	orte/oob/fleet.c \
	orte/oob/fleet.h \
	orte/oob/link.c \
	orte/oob/link.h \
	orte/oob/message.c \
	orte/oob/message.h \
	orte/oob/network.c \
	orte/oob/network.h \
	orte/oob/reception.c \
	orte/oob/reception.h \
	orte/oob/rendezvous.c \
	orte/oob/rendezvous.h \
	orte/oob/router.c \
	orte/oob/router.h \
	orte/oob/secret.c \
	orte/oob/secret.h \
	orte/oob/tickets.c \
	orte/oob/tickets.h \
	orte/oob/tree.h \
	orte/pmi/annex/annex.h \
	orte/pmi/annex/pool.c \
	orte/pmi/annex/proxy.c \
	orte/pmi/annex/proxy.h \
	orte/pmi/backend.h \
	orte/pmi/folder.c \
	orte/pmi/folder.h \
	orte/pmi/gate.c \
	orte/pmi/gate.h \
	orte/pmi/handover.c \
	orte/pmi/handover.h \
	orte/pmi/host.h \
	orte/pmi/pmi.c \
	orte/pmi/pmi.h \
	orte/pmi/pmi1.c \
	orte/pmi/pmi1.h \
	orte/pmi/pmi1_wire.c \
	orte/pmi/pmi1_wire.h \
	orte/pmi/relay.c \
	orte/pmi/relay.h \
	orte/pmi/resident.c \
	orte/pmi/spawn_info.c \
	orte/pmi/spawn_info.h \
	orte/runtime/foreign.c \
	orte/runtime/foreign.h \
	orte/runtime/params.c \
	orte/runtime/params.h \
	orte/runtime/settings.c \
	orte/runtime/settings.h

# What only the launch host needs.
head_sources = opal/util/json.c opal/util/json.h \
	orte/head/findings.c \
	orte/head/findings.h \
	orte/head/head.c \
	orte/head/head.h \
	orte/head/inventory.c \
	orte/head/jobs.c \
	orte/head/names.c \
	orte/head/roll.c \
	orte/head/roll.h \
	orte/head/scheduler.c \
	orte/head/session.c \
	orte/head/spawn.c \
	orte/head/start.c \
	orte/head/state.h \
	orte/head/status.c \
	orte/head/submission.c \
	orte/head/submission.h \
	orte/head/timing.c \
	orte/head/verdict.c \
	orte/head/watchdog.c \
	orte/iof/console.c \
	orte/iof/console.h \
	orte/iof/label.c \
	orte/iof/label.h \
	orte/iof/writer.c \
	orte/iof/writer.h \
	orte/mca/ras/base/ras.c \
	orte/mca/ras/base/ras.h \
	orte/rmaps/deal.c \
	orte/rmaps/pins.c \
	orte/rmaps/plan.c \
	orte/rmaps/plan.h \
	orte/rmaps/policy.c \
	orte/rmaps/policy.h \
	orte/rmaps/print.c \
	orte/rmaps/rmaps.c \
	orte/rmaps/rmaps.h \
	orte/rmaps/seat.c \
	orte/rmaps/share.c \
	orte/tools/cli/client.c \
	orte/tools/cli/client.h \
	orte/tools/cli/command.h \
	orte/tools/cli/complete.c \
	orte/tools/cli/help.c \
	orte/tools/cli/options.c \
	orte/tools/cli/options.h \
	orte/tools/cli/parse.c

sim_sources = \
	orte/sim/agenda.c \
	orte/sim/agenda.h \
	orte/sim/conformance.c \
	orte/sim/conformance.h \
	orte/sim/random.h \
	orte/sim/sim.c \
	orte/sim/sim.h \
	orte/sim/workload.c \
	orte/sim/workload.h

public_HEADERS += orte/include/rollcall/grpcomm.h
dist_template_DATA = orte/tools/rollcall/template/ring.c orte/tools/rollcall/template/component.mk

# Plugins call into the program that loads them, so each program exports all that it has.
bin_PROGRAMS = mpirun rollcalld rollcall
runtime = $(opal_sources) $(orte_sources)
AM_LDFLAGS = -Wl,--export-dynamic -Wl,--as-needed
runtime_libs = $(HWLOC_LIBS) $(EVENT_LIBS) $(SODIUM_LIBS) $(JANSSON_LIBS) -ldl

mpirun_SOURCES = $(runtime) $(head_sources) \
	orte/tools/mpirun/front.c \
	orte/tools/mpirun/front.h \
	orte/tools/mpirun/main.c \
	orte/tools/mpirun/preview.c \
	orte/tools/mpirun/preview.h
mpirun_LDADD = $(runtime_libs)

rollcalld_SOURCES = $(runtime) \
	orte/pmi/annex/process.c \
	orte/tools/rollcalld/main.c
rollcalld_LDADD = $(runtime_libs)

rollcall_SOURCES = $(runtime) $(head_sources) $(sim_sources) \
	orte/tools/rollcall/check.c \
	orte/tools/rollcall/commands.h \
	orte/tools/rollcall/dvm.c \
	orte/tools/rollcall/flags.c \
	orte/tools/rollcall/info.c \
	orte/tools/rollcall/main.c \
	orte/tools/rollcall/new.c \
	orte/tools/rollcall/ps.c \
	orte/tools/rollcall/sim.c
rollcall_LDADD = $(runtime_libs)

plugin_flags = -shared -Wl,--as-needed
slurm_allocation = orte/mca/ras/slurm/allocation.c orte/mca/ras/slurm/allocation.h

plugin_PROGRAMS += mca_grpcomm_direct.so
mca_grpcomm_direct_so_SOURCES = orte/mca/grpcomm/direct/direct.c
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
mca_dataplane_ucx_so_SOURCES = orte/mca/dataplane/ucx/ucx.c
mca_dataplane_ucx_so_LDFLAGS = $(plugin_flags)
mca_dataplane_ucx_so_LDADD = $(UCX_LIBS)
endif

plugin_PROGRAMS += mca_plm_ssh.so
mca_plm_ssh_so_SOURCES = orte/mca/plm/ssh/ssh.c
mca_plm_ssh_so_LDFLAGS = $(plugin_flags)

plugin_PROGRAMS += mca_plm_slurm.so
mca_plm_slurm_so_SOURCES = orte/mca/plm/slurm/slurm.c $(slurm_allocation)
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

plugin_PROGRAMS += rollcall_pmix.so
rollcall_pmix_so_SOURCES = \
	orte/pmi/pmix/clients.c \
	orte/pmi/pmix/collectives.c \
	orte/pmi/pmix/fetches.c \
	orte/pmi/pmix/module.h \
	orte/pmi/pmix/registry.c \
	orte/pmi/pmix/requests.c \
	orte/pmi/pmix/server.c \
	orte/pmi/pmix/server.h
rollcall_pmix_so_LDFLAGS = $(plugin_flags)
rollcall_pmix_so_LDADD = $(PMIX_LIBS)
