/* Large data in a page is JSON text, deflated and in base64. `inflate` in figures.js reads it. */
#pragma once

#include "model/json.h"

json_t *deflated_text(const char *text, size_t length);
