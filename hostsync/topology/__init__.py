"""Which hosts share leaf switches, what is wrong with their cabling, and the files that say so."""
