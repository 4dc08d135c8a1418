"""The command line's pieces that commands and experiments share."""
