-- load-imbalance: one of three shards is seven times the size of the others. Run with -N2 -A16m.
import Control.Concurrent
import Control.Exception
import Control.Monad

digits :: Integer -> Int
digits = go 0
  where
    go total 0 = total
    go total k = total `seq` go (total + length (show (k * k))) (k - 1)

main :: IO ()
main = do
  results <- forM [200000, 2100000, 200001] $ \size -> do
    result <- newEmptyMVar
    _ <- forkIO (evaluate (digits size) >>= putMVar result)
    return result
  mapM takeMVar results >>= print . sum
