/* What belongs to no one program. */

/* In the statements of PostgreSQL, MySQL, Oracle, SQL Server, Cassandra and their like. */
#pragma sdt secret "PASSWORD" "IDENTIFIED BY" "IDENTIFIED WITH" "ENCRYPTION BY"
/* In settings, connection strings and HTTP. Tables and columns have such names too. */
#pragma sdt secret "SECRET=" "PASSWD=" "PWD=" "TOKEN=" "API_KEY=" "APIKEY=" "IDENTIFIED=" "BEARER"
#pragma sdt secret "AUTHORIZATION: BASIC"

#pragma sdt shell sh bash dash ksh zsh ash
