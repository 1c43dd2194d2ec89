"""Programs start here that start under srun or under their own library's launcher."""
