#!/bin/bash
# Converts alignments to compressed FASTQ. The compressor has both cores, and never lacks input.
set -euo pipefail
samtools cat lane.bam lane.bam lane.bam lane.bam | samtools fastq - | pigz -p 2 >lane.fq.gz
