"""What the beads say of the gel: deformation, strain and forces."""
