"""ARMOR: version spaces, solution concepts, the adversary and the certificate."""
