"""The packer, and the two things it packs: contexts and work packages."""
