#!/usr/bin/env perl
# Makes ./configure. Only a clone needs this; a release tarball has it already.
use strict;
use warnings;
use File::Basename qw(dirname);

chdir dirname($0) or die "autogen.pl: cannot enter the source folder: $!\n";
my %package_of = (autoreconf => 'autoconf', automake => 'automake', 'pkg-config' => 'pkg-config');
for my $tool (sort keys %package_of) {
    grep { -x "$_/$tool" } split /:/, $ENV{PATH}
      or die "autogen.pl: $tool is missing; install the package $package_of{$tool}\n";
}
exec 'autoreconf', '--install' or die "autogen.pl: cannot run autoreconf: $!\n";
