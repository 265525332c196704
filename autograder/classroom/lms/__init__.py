"""What comes from Canvas or Moodle and goes back: rosters, downloads and sheets."""
