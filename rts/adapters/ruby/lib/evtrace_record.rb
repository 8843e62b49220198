# frozen_string_literal: true

# `evtrace record` has every Ruby process load this, so it must never raise, on any Ruby.
# An extension fits one Ruby only: the one beside this file, or else the gem's.
begin
  require 'rbconfig'
  here = File.dirname(__FILE__)
  fits = File.read(File.join(here, 'built_for')).split == RbConfig::CONFIG.values_at('ruby_version', 'arch')
  # Not through `gem`, which Bundler refuses for a gem that is not in the bundle.
  homes = fits || !defined?(Gem) ? [] : Gem.path
  gems = homes.flat_map do |home|
    built = File.join(home, 'extensions', Gem::Platform.local.to_s, Gem.extension_api_version)
    Dir.glob('evtrace-[0-9]*/evtrace_ext.so', base: built).map { |found| File.join(built, found) }
  end
  extension = fits ? File.join(here, 'evtrace_ext.so') : gems.max_by { |path| File.mtime(path) }
  if extension
    require extension
    # So that `require "evtrace"` works without the gem.
    $LOADED_FEATURES << 'evtrace.rb'
  else
    # Kernel#warn is silent under -W0.
    $stderr.write("evtrace: cannot trace #{RUBY_ENGINE} #{RUBY_VERSION}, since the adapter was built for another " \
                  "Ruby. Install it for this one: gem install #{File.join(here, 'evtrace.gem')}\n")
  end
rescue LoadError, StandardError => e
  $stderr.write("evtrace: cannot trace this Ruby: #{e.message}\n")
end
