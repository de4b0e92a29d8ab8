"""Each command's options. Nothing here imports a library, so that --help is instant."""
