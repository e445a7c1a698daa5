package binlog

import (
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"cdcwatch/monitor/model"
)

// shapeOf reads a table map. Signs are there from MySQL 8, and names and members with binlog_row_metadata=FULL.
func shapeOf(event *replication.TableMapEvent) model.Shape {
	names, unsigned, enums, sets := event.ColumnNameString(), event.UnsignedMap(), event.EnumStrValueMap(), event.SetStrValueMap()
	shape := make(model.Shape, event.ColumnCount)
	for i := range shape {
		name, spelling, scale, members := "", spellingOf(event.ColumnType[i]), int(event.ColumnMeta[i]&0xff), enums[i]
		if i < len(names) {
			name = names[i]
		}
		switch {
		case event.IsEnumColumn(i):
			spelling = "enum"
		case event.IsSetColumn(i):
			spelling, members = "set", sets[i]
		case unsigned[i]:
			spelling += " unsigned"
		}
		if shape[i] = model.NewColumn(name, spelling, scale, members); unsigned == nil {
			shape[i].Sign = ""
		}
	}
	return shape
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
