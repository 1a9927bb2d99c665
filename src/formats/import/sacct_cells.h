/* Parses the figures in a sacct row. Each is NAN if absent. A bad cell marks the row invalid. */
#pragma once

#include "formats/import/sacct_columns.h"

bool sacct_cell_is_in(const struct row *row, int column, const char *const words[]);
double sacct_read_timestamp_s(const char *cell);
double sacct_timestamp_s(struct row *row, int column);
double sacct_elapsed_s(struct row *row);
double sacct_resource(struct row *row, int column, const char *name);
double sacct_node_count(struct row *row);
double sacct_cpu_count(struct row *row);
double sacct_requested_node_bytes(struct row *row, double nodes, double cpus);
double sacct_time_limit_s(struct row *row);
double sacct_exit_code(struct row *row);
double sacct_cpu_s(struct row *row);
double sacct_task_peak_bytes(struct row *row);
