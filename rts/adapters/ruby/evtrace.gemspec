# frozen_string_literal: true

Gem::Specification.new do |spec|
  spec.name = 'evtrace'
  spec.version = File.read(File.join(__dir__, '../../../meson.build'))[/^ *version: '(.+)'/, 1]
  spec.summary = 'Traces threads, the GVL, collections and calls into an evtrace log'
  spec.description = 'The Ruby adapter of evtrace. It needs libevtrace to be installed.'
  spec.authors = ['The evtrace project']
  spec.license = 'MIT'
  spec.required_ruby_version = '>= 3.1'
  spec.files = Dir.glob(['ext/*.{c,h,rb}', 'lib/evtrace.rb', 'sig/*.rbs'], base: __dir__)
  spec.extensions = ['ext/extconf.rb']
  spec.requirements = ['libevtrace']
  spec.metadata['rubygems_mfa_required'] = 'true'
end
