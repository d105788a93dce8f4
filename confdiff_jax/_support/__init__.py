"""What every part needs: errors, files, progress, plotting, and the statistics of a sample."""
