# frozen_string_literal: true

require 'mkmf'
require 'shellwords'

# Asked directly, since some Rubies name a pkg-config that only their build machine had.
def package_variable(name)
  value = IO.popen([ENV.fetch('PKG_CONFIG', 'pkg-config'), "--variable=#{name}", 'evtrace'], &:read).chomp
  value.empty? ? nil : Shellwords.split(value).join(' ')
rescue Errno::ENOENT
  nil
end

prefix = with_config('evtrace-dir')
headers = prefix ? File.join(prefix, 'include') : package_variable('includedir')
libraries = prefix ? Dir.glob('lib*/{,*/}libevtrace.so', base: prefix).first : package_variable('libdir')
libraries = File.join(prefix, File.dirname(libraries)) if prefix && libraries
unless headers && libraries
  abort 'evtrace is not installed where pkg-config looks. Set PKG_CONFIG_PATH, or pass -- --with-evtrace-dir=PREFIX.'
end

# They may name its compiler too.
compiler = ENV.fetch('CC') { find_executable(RbConfig::CONFIG['CC'].split.first) ? RbConfig::CONFIG['CC'] : 'cc' }
RbConfig::CONFIG['CC'] = RbConfig::MAKEFILE_CONFIG['CC'] = compiler

append_cppflags("-I#{File.join(headers, 'evtrace').shellescape}")
append_cflags(%w[-O2 -fvisibility=hidden -fno-plt])
append_ldflags("-L#{libraries.shellescape} -Wl,-rpath,#{libraries.shellescape}")
abort "libevtrace in #{libraries} cannot be linked; see mkmf.log." unless have_library('evtrace', 'evt_start')
create_makefile('evtrace_ext')
