import io.lettuce.core.ReadFrom;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.codec.StringCodec;
import io.lettuce.core.masterreplica.MasterReplica;
import java.util.ArrayList;
import java.util.List;

/** Reads a key for ever, from a replica. Arguments: the URIs of the nodes, or one URI of Sentinels. */
public class Reader {
    public static void main(String[] args) throws InterruptedException {
        List<RedisURI> uris = new ArrayList<>();
        for (String uri : args) {
            uris.add(RedisURI.create(uri));
        }
        RedisClient client = RedisClient.create();
        var connection = uris.size() == 1
            ? MasterReplica.connect(client, StringCodec.UTF8, uris.get(0))
            : MasterReplica.connect(client, StringCodec.UTF8, uris);
        connection.setReadFrom(ReadFrom.REPLICA_PREFERRED);
        while (true) {
            try {
                connection.sync().get("price");
            } catch (RuntimeException failure) {
                System.out.println(failure);
            }
            Thread.sleep(10);
        }
    }
}
