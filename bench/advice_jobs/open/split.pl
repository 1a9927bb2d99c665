# Usage: split.pl reopen|keep. Sorts lines into a file for each barcode.
use strict;
use warnings;

my %files;
for my $read (1 .. 300_000) {
    my $barcode = $read % 8;
    open($files{$barcode}, '>>', "barcode$barcode.txt") or die $! unless $files{$barcode};
    print { $files{$barcode} } "read $read\n";
    close(delete $files{$barcode}) if $ARGV[0] eq 'reopen';
}
