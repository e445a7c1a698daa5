# cdcwatch needs a config before it starts. cdcwatch init writes one from your connectors.
# /usr/share/doc/cdcwatch/configs/cdcwatch.yaml shows every key.
