"""The compiler's back end for the shared engine. `hardware.shared` builds its programs."""
