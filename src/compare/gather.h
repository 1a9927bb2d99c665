/* Finds the profiles of one job among many, and makes one of them. */
#pragma once

#include "compare/folder.h"
#include "model/legacy.h"
#include "model/libraries.h"
#include "model/merge/piece.h"

struct gathered {
	char *path;
	bool is_temporary;
};

/* `job` is ID or ID.STEP, or NULL. A folder without it may hold only one. Fails if none is left. */
bool gather_pieces(char *const operands[], int count, const char *job, piece_list *pieces,
		   struct error *error);
/* Merges them, where that is needed, into a file that lasts until gathered_free. */
bool gather_whole(piece_list *pieces, struct gathered *whole, struct error *error);
/* Both. A single file is passed on as it is, whatever it holds. */
bool gather_job(char *const operands[], int count, const char *job, struct gathered *whole,
		struct error *error);
void gathered_free(struct gathered *whole);

/* Visits each run in the files. The nodes and steps of a job are one run. */
bool gather_each_run(const path_list *paths, const struct libraries *libraries,
		     legacy_visitor *visit, void *context, struct error *error);
