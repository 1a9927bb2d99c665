/* Usage: fuzz_NAME FOLDER. Plays each file in it, in place of libFuzzer. */
#include <glob.h>

#include "base/file.h"
#include "common.h"

int main(int count, char **arguments)
{
	AUTO_FREE char *pattern = alloc_printf("%s/*", arguments[count - 1]);
	glob_t inputs;

	if (glob(pattern, 0, NULL, &inputs))
		return 1;
	for (size_t i = 0; i < inputs.gl_pathc; i++) {
		size_t size;
		AUTO_FREE char *bytes =
			alloc_checked(file_read(inputs.gl_pathv[i], 1 << 20, &size));

		fprintf(stderr, "%s\n", inputs.gl_pathv[i]);
		LLVMFuzzerTestOneInput((uint8_t *)bytes, size);
	}
	globfree(&inputs);
	return 0;
}
