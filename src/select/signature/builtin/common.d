/* What belongs to no one program. */

/* In the statements of PostgreSQL, MySQL, Oracle, SQL Server, Cassandra and their like. */
#pragma sdt secret "PASSWORD" "IDENTIFIED BY" "IDENTIFIED WITH" "SECRET" "ENCRYPTION BY"

#pragma sdt shell sh bash dash ksh zsh ash
