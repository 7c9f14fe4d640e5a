"""How recovery problems are solved. `strategy` lists the attempts in order."""
