/*
 * A file of the index: an SQLite database that is written once and never changed, so it needs no
 * lock. Its header has a checksum of its bytes, its name and this build's tables of keys.
 */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <sys/stat.h>

/* The sticky bit keeps systemd-tmpfiles from removing a file for its age. */
#define KEPT_FILE_MODE (S_ISVTX | 0600)

/* A zeroed one is closed. */
struct sealed_file {
	bool is_open;
	int descriptor;
	sqlite3 *database;
	sqlite3_stmt *statement; /* the last that was prepared */
	bool has_failed;
};

/* Starts a transaction in a new file. If `folder` is negative, the file is only in memory. */
bool sealed_create(struct sealed_file *file, int folder, const char *name);
/* Commits, and writes the checksum for the name that it will be read by. It can then be read. */
bool sealed_finish(struct sealed_file *file, const char *name);
/* False if it is missing or damaged, or if another version wrote it. */
bool sealed_open(struct sealed_file *file, int folder, const char *name);
void sealed_close(struct sealed_file *file);

/* A failure in any of these sets `has_failed`. A NULL statement can be bound and read. */
void sealed_execute(struct sealed_file *file, const char *sql);
sqlite3_stmt *sealed_prepare(struct sealed_file *file, const char *sql);
/* Runs the statement up to its next row. At its end, resets it and returns false. */
bool sealed_step(struct sealed_file *file);
/* A column of that row. It is never NULL. */
const char *sealed_text(const struct sealed_file *file, int column);
