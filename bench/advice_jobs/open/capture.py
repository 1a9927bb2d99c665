"""Waits for a child whose output nobody reads."""

import subprocess

child = subprocess.Popen(["samtools", "import", "-0", "reads.fq"], stdout=subprocess.PIPE)
child.wait()
