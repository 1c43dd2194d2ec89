# Build it with contrib/rpm/build, or with rpmbuild -tb on the tarball.
#
# All of it goes under one folder, so that it overwrites nothing of Open MPI's or MPICH's. Users put
# its bin on their PATH with `module load rollcall`.
#
# RHEL 8 and 9 have too old a libpmix. --define 'pmix_prefix DIR' takes it from DIR, and
# --define 'hwloc_prefix DIR' does so for the hwloc that it was built with. Every host needs those
# folders, and the package does not require what it takes from them.
%global home /opt/rollcall
# Debuggers need mpirun's symbols and their types.
%global debug_package %{nil}
%global __os_install_post %{nil}
# The plugins are for Rollcall's programs alone.
%global __provides_exclude_from ^%{home}/lib/rollcall/
%{?pmix_prefix:%global __requires_exclude ^lib(pmix%{?hwloc_prefix:|hwloc})[.]so}

Name:           rollcall
Version:        0.3.0
Release:        1%{?dist}
Summary:        A launcher for Open MPI and MPICH programs
License:        Unspecified
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc make pkgconfig uthash-devel
BuildRequires:  pkgconfig(fuse3) pkgconfig(jansson) pkgconfig(libdw) pkgconfig(liblz4) pkgconfig(libsodium) libunistring-devel
BuildRequires:  pkgconfig(libevent_core) >= 2.1
BuildRequires:  pkgconfig(ucx) >= 1.12
%if %{undefined pmix_prefix}
BuildRequires:  pkgconfig(pmix) >= 4.2
%endif
# It is loaded on demand, so rpmbuild does not find it.
Requires:       liblz4.so.1()(64bit)
%if %{undefined hwloc_prefix}
BuildRequires:  pkgconfig(hwloc) >= 2.1
%endif

%description
Rollcall's mpirun starts unmodified Open MPI and MPICH programs over ssh or
under a scheduler, and says who is missing when a job is stuck.

%prep
%setup -q

%build
./configure --prefix=%{home} %{?pmix_prefix:--with-pmix=%{pmix_prefix}} %{?hwloc_prefix:--with-hwloc=%{hwloc_prefix}} %{?configure_options}
make %{?_smp_mflags}

%install
make install DESTDIR=%{buildroot}
mkdir -p %{buildroot}%{home}/etc/rollcall %{buildroot}%{_datadir}/modulefiles
echo "# NAME = VALUE, for every user; rollcall info lists the names." >%{buildroot}%{home}/etc/rollcall/mca-params.conf
ln -sr %{buildroot}%{home}/share/modulefiles/rollcall %{buildroot}%{_datadir}/modulefiles/rollcall

%files
%dir %{home}
%{home}/bin
%{home}/include
%{home}/lib
%{home}/share
%dir %{home}/etc
%dir %{home}/etc/rollcall
%config(noreplace) %{home}/etc/rollcall/mca-params.conf
%{_datadir}/modulefiles/rollcall
