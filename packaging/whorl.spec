# rpmbuild -tb "$(scripts/package source)"
Name:           whorl
Version:        0.1.0
Release:        1%{?dist}
Summary:        Tells where a containerised HPC job's time goes
License:        MIT
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

%bcond_without slurm

BuildRequires:  bpftool clang cmake >= 3.20 gawk gcc make
BuildRequires:  libcsv-devel zydis-devel >= 4
BuildRequires:  pkgconfig(capstone) pkgconfig(hwloc) >= 2.1 pkgconfig(jansson)
BuildRequires:  pkgconfig(libbpf) >= 1.1 pkgconfig(libcurl) >= 7.66 pkgconfig(libdw)
BuildRequires:  pkgconfig(libelf) pkgconfig(libevent) pkgconfig(sqlite3) >= 3.31
BuildRequires:  pkgconfig(yaml-0.1) pkgconfig(zlib) pkgconfig(liblzma) binutils-devel
%if %{with slurm}
BuildRequires:  slurm-devel
%endif
# It is opened at run time.
Requires:       libcurl.so.4()(64bit)

%description
whorl fingerprints a job from the kernel with eBPF, under any container runtime.
It says what wastes the job's time, predicts how it would run on other machines,
and places, sizes, deploys and tunes it.

The node service and the Slurm plug-in are installed, and not switched on.

%prep
%setup -q

%build
cmake -S . -B build -DCMAKE_INSTALL_PREFIX=%{_prefix} %{!?with_slurm:-DSLURM_HEADERS=}
cmake --build build %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install build

%post
systemd-sysusers whorl.conf || :
systemd-tmpfiles --create whorl.conf || :
systemctl daemon-reload || :
systemctl try-restart whorl.service || :

%preun
[ "$1" != 0 ] || systemctl disable --now whorl.service whorl-shrink.timer || :

%files
%{_bindir}/whorl
%{_prefix}/lib/systemd/system/whorl.service
%{_prefix}/lib/systemd/system/whorl-shrink.service
%{_prefix}/lib/systemd/system/whorl-shrink.timer
%{_prefix}/lib/sysusers.d/whorl.conf
%{_prefix}/lib/tmpfiles.d/whorl.conf
%if %{with slurm}
%{_prefix}/lib/whorl
%endif
%{_datadir}/whorl
%{_datadir}/bash-completion/completions/whorl
%{_datadir}/zsh/site-functions/_whorl
%{_mandir}/man1/whorl*.1*
%doc %{_datadir}/doc/whorl
