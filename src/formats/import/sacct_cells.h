/* The figures in a row of sacct. Each is NAN where no cell tells it, and a bad cell makes the row
 * wrong. */
#pragma once

#include "formats/import/sacct_columns.h"

bool sacct_says(const struct row *row, int column, const char *const words[]);
double sacct_read_moment_s(const char *cell);
double sacct_moment_s(struct row *row, int column);
double sacct_elapsed_s(struct row *row);
double sacct_resource(struct row *row, int column, const char *name);
double sacct_node_count(struct row *row);
double sacct_cpu_count(struct row *row);
double sacct_requested_node_bytes(struct row *row, double nodes, double cpus);
double sacct_time_limit_s(struct row *row);
double sacct_exit_code(struct row *row);
double sacct_cpu_s(struct row *row);
double sacct_task_peak_bytes(struct row *row);
