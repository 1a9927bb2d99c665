/* For model/ alone. Reads the call stacks of a profile whose other tables have been read. */
#pragma once

#include "model/reader.h"

#define FIRST_VERSION_WITH_CALL_TREE 4

bool call_tree_read(struct reader *reader, struct error *error);
