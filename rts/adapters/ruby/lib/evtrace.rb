# frozen_string_literal: true

# The module is defined by the extension, which starts tracing at once if $EVTRACE asks for it.
# `evtrace record` may have loaded another copy already.
require 'evtrace_ext' unless defined?(Evtrace)
