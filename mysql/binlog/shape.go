package binlog

import (
	"strings"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"cdcwatch/monitor/model"
)

// go-mysql does not know these types of MariaDB, and misreads the details of every column after one.
const compressedBlob, compressedVarchar = 140, 141

// shapeOf reads a table map. Signs are there from MySQL 8, and names and members with binlog_row_metadata=FULL.
func shapeOf(event *replication.TableMapEvent) model.Shape {
	names, unsigned, enums, sets := event.ColumnNameString(), event.UnsignedMap(), event.EnumStrValueMap(), event.SetStrValueMap()
	collations := event.EnumSetCollationMap()
	shape := make(model.Shape, event.ColumnCount)
	misread := false
	for i := range shape {
		name, spelling, scale, members := "", spellingOf(event.ColumnType[i]), int(event.ColumnMeta[i]&0xff), enums[i]
		if i < len(names) {
			name = names[i]
		}
		misread = misread || event.ColumnType[i] == compressedBlob || event.ColumnType[i] == compressedVarchar
		switch {
		case misread:
			spelling = ""
		case event.IsEnumColumn(i):
			spelling = "enum"
		case event.IsSetColumn(i):
			spelling, members = "set", sets[i]
		case unsigned[i]:
			spelling += " unsigned"
		}
		if shape[i] = model.NewColumn(name, spelling, scale, readable(members, collations[i])); unsigned == nil {
			shape[i].Sign = ""
		}
	}
	return shape
}

// readable blanks the members that it cannot read: a table map has them in the column's character set.
func readable(members []string, collation uint64) []string {
	for i, member := range members {
		foreign := strings.ContainsFunc(member, func(c rune) bool { return c >= utf8.RuneSelf })
		if !isUTF8(collation) && (foreign || !isLatin1(collation)) {
			members[i] = ""
		}
	}
	return members
}

// isUTF8 and isLatin1 know the collations that MySQL and MariaDB number alike, and MySQL 8's own.
func isUTF8(id uint64) bool {
	return id == 33 || id == 45 || id == 46 || id == 83 || 192 <= id && id <= 247 || 255 <= id && id <= 323
}

// isLatin1 includes ASCII.
func isLatin1(id uint64) bool {
	return id == 5 || id == 8 || id == 11 || id == 15 || id == 31 || 47 <= id && id <= 49 || id == 65 || id == 94
}

func spellingOf(columnType byte) string {
	return map[byte]string{
		mysql.MYSQL_TYPE_TINY: "tinyint", mysql.MYSQL_TYPE_SHORT: "smallint", mysql.MYSQL_TYPE_INT24: "mediumint",
		mysql.MYSQL_TYPE_LONG: "int", mysql.MYSQL_TYPE_LONGLONG: "bigint", mysql.MYSQL_TYPE_NEWDECIMAL: "decimal",
		mysql.MYSQL_TYPE_FLOAT: "float", mysql.MYSQL_TYPE_DOUBLE: "double", mysql.MYSQL_TYPE_BIT: "bit",
		mysql.MYSQL_TYPE_DATE: "date", mysql.MYSQL_TYPE_YEAR: "year", mysql.MYSQL_TYPE_TIME2: "time",
		mysql.MYSQL_TYPE_DATETIME2: "datetime", mysql.MYSQL_TYPE_TIMESTAMP2: "timestamp", mysql.MYSQL_TYPE_JSON: "json",
		mysql.MYSQL_TYPE_VARCHAR: "varchar", mysql.MYSQL_TYPE_STRING: "char", mysql.MYSQL_TYPE_BLOB: "blob",
	}[columnType]
}
