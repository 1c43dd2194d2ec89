/* What the options in the table do to a command. Each is an option_t's `apply`. */
#pragma once

#include "orte/tools/cli/options.h"

bool set_flag(const use_t *use);
bool set_text(const use_t *use);
bool set_segment_text(const use_t *use);
bool set_segment_count(const use_t *use);
bool set_param(const use_t *use);
bool add_mca(const use_t *use);
bool add_global_variable(const use_t *use);
bool add_segment_variable(const use_t *use);
bool export_one(const use_t *use);
bool export_list(const use_t *use);
bool add_hosts(const use_t *use);
bool add_hostfile(const use_t *use);
bool set_map_by(const use_t *use);
bool set_pattern(const use_t *use);
bool add_tune_files(const use_t *use);

bool set_variable(const use_t *use);
bool set_stream_buffering(const use_t *use);
bool set_per_package(const use_t *use);
bool set_per_node(const use_t *use);
bool set_no_local(const use_t *use);
bool set_stdin(const use_t *use);
bool set_timeout(const use_t *use);
bool set_output_from(const use_t *use);
bool set_output_folder(const use_t *use);
bool set_file_pattern(const use_t *use);
bool set_fault_tolerance(const use_t *use);
bool set_job_name(const use_t *use);
bool set_gpus_for_all(const use_t *use);
bool set_restarts(const use_t *use);
bool set_output(const use_t *use);
bool set_display(const use_t *use);
bool set_runtime_options(const use_t *use);
bool set_dry_run(const use_t *use);
bool set_dvm(const use_t *use);
bool set_join(const use_t *use);
bool set_launcher(const use_t *use);
bool set_universe_size(const use_t *use);
bool set_interface(const use_t *use);
bool set_help(const use_t *use);
