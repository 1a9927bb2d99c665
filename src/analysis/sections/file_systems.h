/* The job's load on each of the host's file systems, and when it kept one busy. */
#pragma once

#include "analysis/files/table.h"
#include "model/fingerprint.h"

struct fingerprint_file_system_list file_system_loads(const struct file_table *table);
