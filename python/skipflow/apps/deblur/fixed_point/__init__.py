"""The golden model of `sf_tile_restorer`, which restores one tile on the FPGA."""
