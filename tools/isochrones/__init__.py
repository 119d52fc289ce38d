"""Build and check the bundled isochrone grid."""
