"""What goes into the core and what comes out. Codecs and drivers import from here."""
