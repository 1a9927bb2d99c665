#include "report/html/deflated.h"

#include <resolv.h>
#include <zlib.h>

json_t *deflated_text(const char *text, size_t length)
{
	uLong size = compressBound(length);
	AUTO_FREE unsigned char *packed = alloc_resize(NULL, size, 1);

	if (compress(packed, &size, (const unsigned char *)text, length) != Z_OK)
		alloc_fail();

	AUTO_FREE char *letters = alloc_resize(NULL, size / 3 + 2, 4);

	b64_ntop(packed, size, letters, (size / 3 + 2) * 4);
	return json_string(letters);
}
