/* Joins the profiles of a job's nodes and steps into one, reading one at a time. */
#pragma once

#include "model/merge/piece.h"

/* `path` is an empty file, which errors call `name`. Copies of the same input count once. */
bool merge_pieces(piece_list *pieces, const char *path, const char *name, struct error *error);
